"""An app, its build, and what the `repo` commands ask of a GitOps controller's module."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, NamedTuple, Protocol

from krm_reloader.manifests.fields import Data
from krm_reloader.manifests.resource import Place, Resource
from krm_reloader.plan.apply_rules import ApplyRules
from krm_reloader.repo.locations.location import KnownLocations, Locator, StampLocation
from krm_reloader.repo.locations.post_renderer import locate_in_release
from krm_reloader.results import ReloaderError, Result
from krm_reloader.settings.table import Settings
from krm_reloader.stamping.provenance import Provenance
from krm_reloader.yamltext.nodes import value_at
from krm_reloader.yamltext.secret_text import reveal

if TYPE_CHECKING:
    from krm_reloader.repo.locations.chart_values.source import ChartSource, ReleaseChart

# Lists the objects of the app's cluster that have a group, a kind and a namespace.
Lookup = Callable[[str, str, str], Sequence[Resource]]
# An app's cluster and name.
AppKey = tuple[str, str]
# The reason in the gap of an app that the user ignores.
IGNORED = "--ignore-apps or repo.ignoreApps matches it"


class Gap(NamedTuple):
    """Why an app, or a part of an app, is unseen.

    `inputs` are the files and folders of the checkout that the unseen part would read. `code` is
    that of the warning.
    """

    reason: str
    inputs: frozenset[str] = frozenset()
    code: str = "app-unavailable"
    # Set if an Application is unseen because one of its charts cannot be had.
    lacks_chart: bool = False


class RepoApp(NamedTuple):
    """One app: a Flux Kustomization, a HelmRelease or an Argo CD Application."""

    controller: "Controller"
    # The object as its parent emits it.
    declaration: Resource
    # NAMESPACE/NAME, which is unique in `cluster`.
    name: str
    cluster: str
    # The namespace of objects that name none.
    namespace: str
    # For a root app, the path in the checkout that declares it.
    file: str = ""
    # Set if it is known before any build that the app cannot be built.
    gap: Gap | None = None
    # The apps that are applied first. None where the controller has no such order.
    depends_on: tuple[str, ...] | None = None
    # The cluster that its objects go to, if that is not `cluster`.
    destination: str = ""
    # True of the app that stands for whatever applies the roots. No object declares that app.
    is_bootstrap: bool = False
    # True of an ENTRY that declares no app. It is built only if no controller finds apps in it.
    is_plain_entry: bool = False
    # Set if the declaration is invalid. The app then fails as if its build had raised this.
    error: ReloaderError | None = None
    # True of a HelmRelease. Reports name its parent as the app of its objects.
    is_release: bool = False
    # True of a release that is rendered only to add detail. Its objects join no cluster.
    is_preview: bool = False

    @property
    def key(self) -> AppKey:
        """What tells the app from every other app of the repository."""
        return self.cluster, self.name

    @property
    def target_cluster(self) -> str:
        """The cluster that its objects go to."""
        return self.destination or self.cluster

    @property
    def plain_name(self) -> str:
        """The name that `--apps` and `--ignore-apps` match, without a remark such as "(set)"."""
        return self.name.partition(" (")[0]

    def matches(self, globs: Iterable[str]) -> bool:
        """Say whether one of the globs matches the app's name."""
        return any(fnmatchcase(reveal(self.plain_name), glob) for glob in globs)

    @property
    def own_namespace(self) -> str:
        """The namespace of its declaration."""
        return self.name.partition("/")[0]


class PluginRun(NamedTuple):
    """Objects that the Argo CD plugin stamps, alone and with the plugin's own settings."""

    resources: Sequence[Resource]
    settings: Settings


class VariableUse(NamedTuple):
    """How Flux's variables were filled in for one build."""

    # The ConfigMaps and Secrets that gave values.
    sources: Sequence[Resource] = ()
    # The placeholder behind each word that stands in for an encrypted variable.
    sops_words: Mapping[str, str] = {}
    # The objects in which a `${VAR}` is filled in later. None if that is not known.
    unfilled: Collection[Place | None] | None = None
    # Why the controller may fill in other values than this build did.
    doubt: str = ""


class Randomness(NamedTuple):
    """What a chart renders differently each time."""

    # The keys of ConfigMaps and Secrets.
    keys: Mapping[Resource, frozenset[str]] = {}
    # The objects that differ in any field.
    objects: frozenset[Resource] = frozenset()


class Feed(NamedTuple):
    """How the commits of a repository reach an app. A field is empty where that is not known."""

    url: str = ""
    branch: str = ""
    # Follows "waits until", if no new commit reaches the app.
    waits: str = ""
    # Flux's `dependsOn` waits for a commit only between apps that have the same Flux source.
    flux_source: str = ""
    # The apps of `dependsOn` that have a `readyExpr`, and so are not asked for the commit.
    ready_expressions: frozenset[str] = frozenset()


class Build(NamedTuple):
    """What an app's controller would apply."""

    resources: Sequence[Resource] = ()
    # The paths in the checkout that the build read.
    inputs: frozenset[str] = frozenset()
    locator: Locator = KnownLocations()
    gap: Gap | None = None
    variables: VariableUse = VariableUse()
    randomness: Randomness = Randomness()
    # No stamps are committed for the resources in these.
    plugin_runs: Sequence[PluginRun] = ()
    # The sources of an Application whose stamps go in the values of their charts.
    charts: Sequence["ChartSource"] = ()
    release: "ReleaseChart | None" = None
    # What the build knows about an object, which the object does not show.
    provenance: Mapping[Resource, Provenance] = {}
    feed: Feed = Feed()
    # A warning for each chart that `--checkout` gave in another version than the app asks for.
    wrong_charts: frozenset[Result] = frozenset()
    results: Sequence[Result] = ()


class BuiltApp(NamedTuple):
    """An app with its build, or with the `errors` that stopped the build.

    An app with errors also has a gap. `ancestors` start with its root. `declarations` are its
    objects that declare other apps. `is_selected` is false if `--apps` leaves the app out.
    """

    app: RepoApp
    build: Build
    ancestors: tuple[RepoApp, ...] = ()
    declarations: Sequence[Resource] = ()
    errors: Sequence[Result] = ()
    is_selected: bool = True
    parent: "BuiltApp | None" = None
    # Its HelmReleases, in an edition that stamps each release as a whole.
    previews: Sequence["BuiltApp"] = ()

    @property
    def key(self) -> AppKey:
        """The app's cluster and name."""
        return self.app.key

    @property
    def name(self) -> str:
        """The app's name."""
        return self.app.name

    @property
    def applied_by(self) -> "BuiltApp":
        """The app itself, or for a HelmRelease the Kustomization or Application above it."""
        return self.parent.applied_by if self.parent and self.app.is_release else self

    def locate(self, resource: Resource) -> StampLocation:
        """Say where the stamps of one of the app's objects go."""
        if not self.app.is_release:
            return self.build.locator.locate(resource)
        siblings, declaration = self.build.resources, self.app.declaration
        may_differ = self.build.release.may_differ if self.build.release else ""
        release = self.locate_declaration()
        return locate_in_release(resource, siblings, declaration, release, may_differ)

    def locate_declaration(self) -> StampLocation:
        """Say where an edit of the object that declares a child app goes."""
        assert self.parent
        return self.parent.locate(self.app.declaration)


class Controller(Protocol):
    """Flux or Argo CD, made from a `Workspace`."""

    def find_roots(self, entries: Sequence[str], /) -> list[RepoApp]:
        """Return the apps in `entries`, which are files and folders of the checkout.

        With no entries, search the checkout. The walk later drops a root that the search found if
        the apps of another root emit that root or read its file.
        """

    def find_children(self, parent: RepoApp, resource: Resource) -> list[RepoApp] | None:
        """Return the apps that an object of `parent` declares, or None for any other object."""

    def build(self, app: RepoApp, lookup: Lookup) -> Build:
        """Build an app, or raise `ReloaderError`. Several threads call this at once."""

    def read_apply_rules(self, app: RepoApp) -> ApplyRules:
        """Return how the controller applies an app's objects."""

    def list_inputs(self, app: RepoApp, lookup: Lookup) -> frozenset[str]:
        """Return the paths in the checkout that a build would read, without building."""


def name_remote_cluster(cluster: str, namespace: str, kube_config: Data) -> str:
    """Name the cluster that the `spec.kubeConfig` of a Flux object leads to, if it has one."""
    name = next((value_at(reference, ("name",)) for reference in kube_config.values()), None)
    return f"{cluster} via {namespace}/{name}" if name else ""
