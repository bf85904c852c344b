"""From texts and layers of settings to the objects and settings of a run, and back to text."""

from collections.abc import Callable, Container, Iterator, Sequence
from functools import partial

from krm_reloader.kinds.producers import SERVING_CERT
from krm_reloader.manifests.files import Text
from krm_reloader.manifests.reading import Manifest
from krm_reloader.manifests.resource import Resource
from krm_reloader.manifests.wanted import Wanted
from krm_reloader.manifests.writing import write, write_in_parts
from krm_reloader.pipeline import Outcome
from krm_reloader.results import ReloaderError, failure
from krm_reloader.settings.load import Layer, config_layer, load
from krm_reloader.settings.table import Settings
from krm_reloader.stamping.workloads import kinds_that_matter
from krm_reloader.yamltext.whole_text import WholeText

_OWN_GROUP = "krm-reloader.dev"
# What the keys of Reloader's and Wave's annotations have in common.
_RELOAD_DOMAINS = ("reloader.stakater.com", "wave.pusher.com")


def wanted_under(settings: Settings, *, custom_kinds: bool = False) -> Wanted:
    """Return which objects a run must read: the kinds that it knows, and any that ask to reload."""
    renamed = [
        key
        for key in settings.annotation_keys.values()
        if not any(domain in key for domain in _RELOAD_DOMAINS)
    ]
    # The empty mark is in every key.
    marks = ("",) if custom_kinds else (*_RELOAD_DOMAINS, *renamed, SERVING_CERT)
    return Wanted(kinds_that_matter(settings), marks, (_OWN_GROUP,))


class Input:
    """Texts that are read as one set.

    With `everything`, objects of every kind are read. With `custom_kinds`, all but CRDs and RBAC
    are, and one of an unknown kind whose metadata is wrong is left out.

    A file among `templates` that cannot be read as manifests is no error: it is listed in
    `passed_over`. `other_files` has the content of what the run read besides `texts`.
    """

    def __init__(
        self,
        texts: Sequence[Text],
        *,
        everything: bool = False,
        custom_kinds: bool = False,
        templates: Container[str] = (),
    ) -> None:
        self._wanted_under = partial(wanted_under, custom_kinds=custom_kinds)
        self._wanted = None if everything else self._wanted_under(Settings())
        self.texts: list[Text] = []
        self.manifests: list[Manifest] = []
        self.passed_over: list[str] = []
        self.other_files: dict[str, bytes] = {}
        for text in texts:
            try:
                manifest = Manifest(text.text, text.file, self._wanted)
                if text.file in templates:
                    # `name: {{ .Release.Name }}` is valid YAML, but not a valid name.
                    manifest.resources()
            except ReloaderError:
                if text.file not in templates:
                    raise
                self.passed_over.append(text.file)
                self.other_files[text.file] = text.encoded()
            else:
                self.texts.append(text)
                self.manifests.append(manifest)

    def refuse_blank(self, name: str) -> None:
        """Fail if there is nothing at all: upstream, that is a renderer that failed."""
        if all(manifest.is_blank for manifest in self.manifests):
            cure = "check the command or path that should supply the manifests"
            if self.passed_over:
                cure = "render the chart with helm template first"
            message = (
                f"contains no manifests; {cure}, or pass --allow-empty if nothing is meant to be "
                "deployed"
            )
            raise failure("input-empty", message, file=name)

    def settings(
        self, under: Sequence[Layer], over: Sequence[Layer], hmac_key: Callable[[], bytes]
    ) -> Settings:
        """Load the settings, with any `functionConfig` between the layers `under` and `over`."""
        configs = filter(None, (manifest.function_config() for manifest in self.manifests))
        return load([*under, *map(config_layer, configs), *over], hmac_key)

    def resources(self, settings: Settings) -> list[Resource]:
        """Return the objects that matter under `settings`: see `wanted_under`."""
        wanted = self._wanted_under(settings)
        if self._wanted is not None and wanted != self._wanted:
            # A functionConfig is known only once the text is read, and its kinds were passed over.
            self._wanted = wanted
            self.manifests = [Manifest(text.text, text.file, wanted) for text in self.texts]
        return [resource for manifest in self.manifests for resource in manifest.resources()]

    def written(self, outcome: Outcome) -> list[Text]:
        """Return each text with the outcome's changes."""
        texts = zip(self.texts, self.written_in_parts(outcome), strict=True)
        return [text._replace(text="".join(parts)) for text, parts in texts]

    def written_in_parts(self, outcome: Outcome) -> list[Iterator[str]]:
        """Return the same in parts, so that a large text need not be in memory twice."""
        changed: dict[WholeText | None, list[Resource]] = {}
        for resource in outcome.changed():
            changed.setdefault(_text_of(resource), []).append(resource)
        texts = []
        for manifest in self.manifests:
            whole = manifest.source
            created = [data for data, beside in outcome.created if _text_of(beside) is whole]
            texts.append(write_in_parts(manifest, changed.get(whole, []), created, outcome.results))
        return texts

    def failed(self, error: ReloaderError) -> Text | None:
        """Return a ResourceList with its items as they came and the error among its results."""
        if len(self.manifests) != 1 or not self.manifests[0].envelope:
            return None
        return self.texts[0]._replace(text=write(self.manifests[0], results=error.results))


def _text_of(resource: Resource) -> WholeText | None:
    return resource.place.source if resource.place else None
