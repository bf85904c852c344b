"""Every setting: its name, type, default and meaning."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

from krm_reloader.kinds.rows import Kind, check_producer, read_row
from krm_reloader.manifests.fields import Data
from krm_reloader.manifests.resource import Resource
from krm_reloader.results import ReloaderError, Result, Severity, field_path
from krm_reloader.settings import values
from krm_reloader.settings.annotation_keys import DEFAULT_KEYS
from krm_reloader.settings.values import Glob, Type, choice, glob_reader, list_of
from krm_reloader.yamltext.nodes import Route

if TYPE_CHECKING:
    from krm_reloader.settings.selectors import Selector

STRATEGIES = ("env-vars", "annotations", "last-reloaded-from")


class Origin(NamedTuple):
    """Where settings were given: in a config object under `route`, or else as `what`."""

    resource: Resource | None = None
    route: Route = ()
    what: str = "setting"

    def result(self, severity: Severity, code: str, route: Route, message: str) -> Result:
        """Say something about the setting, or the part of one, at `route`."""
        if self.resource:
            return self.resource.result(severity, code, message, self.route + route)
        if self.what == "flag":
            route = (flag_name(str(route[0])), *route[1:])
        return Result(severity, f"{self.what} {field_path(route)}: {message}").with_code(code)


class Settings:
    """The settings of a run. Each class attribute is a default."""

    edition: int = 1
    strategy: str = "env-vars"
    namespace: str = ""
    keys: str = "used"
    on_missing: str = "warn"
    auto_reload_all: bool = True
    hash: str = "sha256"
    hmac: bool = False
    follow_rotation: bool = False
    ignored_workload_types: tuple[str, ...] = ()
    resources_to_ignore: tuple[str, ...] = ()
    namespaces: tuple[str, ...] = ()
    namespaces_to_ignore: tuple[str, ...] = ()
    namespace_selector: "Selector" = ()
    resource_label_selector: "Selector" = ()
    ignore_sources: tuple[Glob, ...] = ()
    ignore_workloads: tuple[Glob, ...] = ()
    id: str = "default"
    kinds: tuple[Kind, ...] = ()
    producers: tuple[Data, ...] = ()
    config_files: tuple[Data, ...] = ()
    silence: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    ignore_changes: tuple[str, ...] = ()

    def __init__(self) -> None:
        self.annotation_keys = dict(DEFAULT_KEYS)
        self.repo: Data = {}
        # Locks from separate files. Locks in the input count too.
        self.locks: list[Resource] = []
        self.hmac_key = b""
        self.origins: dict[str, Origin] = {}
        self.warnings: list[Result] = []

    def result(self, severity: Severity, code: str, route: Route, message: str) -> Result:
        """Say something about a setting where it was given. `route` starts with its name."""
        return self.origins.get(str(route[0]), Origin()).result(severity, code, route, message)

    def judged(self, results: Iterable[Result]) -> list[Result]:
        """Return the results, each once, without the warnings that `silence` lists.

        Raises `ReloaderError` if there is an error, or a warning that `deny` lists.
        """
        kept, errors = [], []
        for result in dict.fromkeys(results):
            if result.severity == "error" or result.code in self.deny:
                errors.append(result._replace(severity="error"))
            elif result.code not in self.silence:
                kept.append(result)
        if errors:
            raise ReloaderError(*errors)
        return kept

    def namespace_of(self, resource: Resource) -> str:
        """Return the namespace that an object will land in."""
        return resource.namespace or self.namespace or "default"


class Setting(NamedTuple):
    """A row of the table."""

    name: str
    type: Type
    help: str

    @property
    def flag(self) -> str:
        """The setting as a command-line option."""
        return flag_name(self.name)

    @property
    def attribute(self) -> str:
        """The attribute of `Settings` that holds it."""
        return self.flag[2:].replace("-", "_")

    @property
    def default(self) -> Any:
        """The default, or None where that is to have none."""
        default = getattr(Settings, self.attribute, None)
        return None if default in ("", ()) else default

    @property
    def description(self) -> str:
        """The help, with the choices and the default."""
        words = self.type.schema.get("enum")
        choices = f" One of {', '.join(map(str, words))}." if words else ""
        default = "" if self.default is None else f" Default: {str(self.default).lower()}."
        return self.help + choices + default


def flag_name(name: str) -> str:
    """Spell `autoReloadAll` as `--auto-reload-all`."""
    return "--" + "".join(f"-{char.lower()}" if char.isupper() else char for char in name)


def _read_kinds(rows: list[Data]) -> tuple[Kind, ...]:
    return tuple(read_row(row, (index,)) for index, row in enumerate(rows))


def _read_producers(rows: list[Data]) -> tuple[Data, ...]:
    return tuple(check_producer(row, (index,)) for index, row in enumerate(rows))


_ROWS = (
    Setting(
        "edition",
        values.EDITION,
        "The version of the rules for computing stamps. A higher edition can produce different "
        "stamps, which restarts pods.",
    ),
    Setting("strategy", choice(*STRATEGIES), "How stamps are written into the pod template."),
    Setting(
        "namespace",
        values.NAMESPACE,
        "The namespace to assume for objects that have no metadata.namespace.",
    ),
    Setting(
        "keys",
        choice("used", "all"),
        "Which keys of a ConfigMap or Secret to hash: only the keys that the pod uses, or all "
        "keys.",
    ),
    Setting(
        "onMissing",
        choice("ignore", "warn", "error"),
        "What to do when a workload requires a ConfigMap, Secret or key that is not in the input.",
    ),
    Setting(
        "autoReloadAll",
        values.BOOLEAN,
        "Stamp every workload, even if it has no Reloader annotation.",
    ),
    Setting(
        "hash",
        choice("sha256", "reloader"),
        "The hash algorithm: SHA-256, or the same SHA-1 hash that Stakater Reloader computes.",
    ),
    Setting(
        "hmac", values.BOOLEAN, "Hash Secrets with HMAC, using the key in KRM_RELOADER_HMAC_KEY."
    ),
    Setting(
        "followRotation",
        values.BOOLEAN,
        "Have the repo commands set up Flux to restart a HelmRelease's pods when an "
        "ExternalSecret rotates a Secret that the pods use.",
    ),
    Setting(
        "ignoredWorkloadTypes",
        list_of(str.lower, "KIND"),
        "Do not stamp workloads of these kinds, such as jobs,cronjobs.",
    ),
    Setting(
        "resourcesToIgnore",
        list_of(values.read_source_kind, "KIND"),
        "Do not restart pods when objects of these kinds change: configmaps, secrets, "
        "secretproviderclasses.",
    ),
    Setting(
        "namespaces",
        list_of(values.read_namespace, "NAME"),
        "Stamp only the workloads in these namespaces. If --id is set, also write that id to the "
        "krm-reloader.dev/owner annotation of each workload that has no owner.",
    ),
    Setting(
        "namespacesToIgnore",
        list_of(values.read_namespace, "NAME"),
        "Do not stamp workloads in these namespaces.",
    ),
    Setting(
        "namespaceSelector",
        values.SELECTOR,
        "Stamp only the workloads in namespaces that match this label selector.",
    ),
    Setting(
        "resourceLabelSelector",
        values.SELECTOR,
        "Hash only the ConfigMaps and Secrets that match this label selector.",
    ),
    Setting(
        "ignoreSources",
        list_of(glob_reader(keys=True), "GLOB"),
        "Do not restart pods when these ConfigMaps, Secrets or keys change. Write each as "
        "Kind/name or Kind/name/key. To ignore a Secret for one workload only, write "
        "Secret/db@Deployment/web.",
    ),
    Setting(
        "ignoreWorkloads",
        list_of(glob_reader(keys=False), "GLOB"),
        "Do not stamp these workloads. Write each as Kind/name, such as Deployment/web-*.",
    ),
    Setting(
        "annotationKeys",
        values.ANNOTATION_KEYS,
        "Custom keys for Stakater Reloader's annotations. For example, auto=example.com/auto reads "
        "example.com/auto instead of reloader.stakater.com/auto.",
    ),
    Setting(
        "id",
        values.ID,
        "A name for this pipeline, so that two pipelines do not stamp the same workload. A "
        "workload is skipped if its krm-reloader.dev/owner annotation is set to another name.",
    ),
    Setting(
        "kinds",
        values.nested("kinds", _read_kinds),
        "Additional kinds of custom resource to stamp as workloads.",
    ),
    Setting(
        "producers",
        values.nested("producers", _read_producers),
        "Additional kinds of custom resource from which an operator creates a ConfigMap or Secret.",
    ),
    Setting(
        "configFiles",
        values.nested("configFiles", tuple),
        "Rules for config files stored in ConfigMaps. A rule can render a file from templates, "
        "override parameters, validate the file, and choose which parameters restart pods.",
    ),
    Setting(
        "silence", list_of(values.read_code, "CODE"), "Hide the warnings that have these codes."
    ),
    Setting(
        "deny",
        list_of(values.read_code, "CODE"),
        "Treat the warnings that have these codes as errors.",
    ),
    Setting(
        "exclude",
        list_of(str, "GLOB"),
        "Paths to skip when reading a folder, as .gitignore patterns.",
    ),
    Setting(
        "ignoreChanges",
        list_of(values.read_change, "GLOB"),
        "Fields whose changes the plan command treats as cosmetic, so that they do not trigger "
        "--fail-on restart. Write each as Kind/name:field.path.",
    ),
    Setting(
        "repo",
        values.nested("repo", dict),
        "Settings for the repo commands, such as root apps, clusters and variables.",
    ),
)

SETTINGS = {setting.name: setting for setting in _ROWS}
