"""Fill in a Kustomization's variables in the objects that kustomize printed, as Flux does."""

from collections.abc import Iterator
from typing import NamedTuple

from krm_reloader.manifests import fields
from krm_reloader.manifests.files import MAX_BYTES, Text
from krm_reloader.manifests.resource import Place, Resource
from krm_reloader.regex import regex
from krm_reloader.repo.apps.model import Lookup, RepoApp, VariableUse
from krm_reloader.repo.apps.workspace import Workspace
from krm_reloader.repo.flux.envsubst import (
    Opaque,
    SubstitutionError,
    TooLargeError,
    substitute,
)
from krm_reloader.repo.flux.variables import Variable, Variables, read_variables
from krm_reloader.results import ReloaderError, failure
from krm_reloader.stamping.provenance import Provenance
from krm_reloader.yamltext.nodes import value_at

_SWITCH = "kustomize.toolkit.fluxcd.io/substitute"
_SEPARATOR = regex(r"(?m)^---\n")
_CHANGED = regex(r"\$[${]")
_CONFIGURED = (
    "it uses a variable from repo.variables, and the variable's real value can change outside Git"
)


class _Document(NamedTuple):
    """One object's text before and after substitution, and the variables that it names."""

    before: str
    after: str
    used: list[Variable]


class Substitution:
    """The substitution of one build. Call `run` first."""

    variables: Variables
    # Whether Flux substitutes at all. Without any variable, it leaves every `${` as it is.
    is_on = False

    def __init__(self, app: RepoApp, workspace: Workspace) -> None:
        self._app, self._workspace = app, workspace
        self._documents: dict[Place | None, _Document] = {}
        self._parsed: dict[Place | None, Resource] = {}

    def run(self, output: str, lookup: Lookup) -> list[Resource]:
        """Return the objects in kustomize's output, with their variables filled in."""
        self.variables = read_variables(self._app, lookup, self._workspace.settings)
        documents = list(self._fill_in(list(filter(None, _SEPARATOR.split(output)))))
        resources = self._parse([document.after for document in documents])
        self._documents = {r.place: d for r, d in zip(resources, documents, strict=True)}
        # These are copies, because redaction later changes the build's objects in place.
        self._parsed = {r.place: r.with_data(r.data) for r in resources}
        return resources

    def applies_to(self, resource: Resource) -> bool:
        """Say whether Flux substitutes in an object. A label or an annotation can forbid that."""
        sections = ("labels", "annotations")
        switches = [value_at(resource.metadata, (name, _SWITCH)) for name in sections]
        return self.is_on and "disabled" not in switches

    def fill_in(self, text: str) -> str:
        """Fill in the variables of a text that one of the objects holds or would hold."""
        try:
            return substitute(text, self.variables.value_of)
        except (SubstitutionError, TooLargeError, RecursionError):
            # The build of an object with such a text reports the error.
            return text

    def read_original(self, resource: Resource) -> Resource:
        """Return one of the objects as it was before substitution."""
        before, after, _ = self._documents[resource.place]
        return self._parsed[resource.place] if before == after else self._parse([before])[0]

    def describe_use(self) -> VariableUse:
        """Say how the variables were filled in."""
        used = [(place, v) for place, document in self._documents.items() for v in document.used]
        unfilled = {place for place, v in used if v.value is None and v.overriders}
        doubts = [
            "{} {} is not in Git, and could override the variables that this app uses".format(
                *v.overriders[-1]
            )
            for _, v in used
            if v.value is not None and v.overriders
        ]
        variables = self.variables
        return VariableUse(variables.sources, variables.sops_words, unfilled, "".join(doubts[-1:]))

    def find_provenance(self, resources: list[Resource]) -> dict[Resource, Provenance]:
        """Say what the substitution did to each ConfigMap and Secret."""
        found = {}
        for resource in resources:
            if not resource.group and resource.kind in ("ConfigMap", "Secret"):
                is_configured = any(v.is_configured for v in self._documents[resource.place].used)
                texts = self._find_changed_texts(resource) if resource.kind == "ConfigMap" else None
                found[resource] = Provenance(
                    variable_texts=texts, doubt=_CONFIGURED * is_configured
                )
        return found

    def _find_changed_texts(self, config_map: Resource) -> dict[str, str] | None:
        """Return the earlier text of each key that changed, or None if a key's name changed."""
        document = self._documents[config_map.place]
        if not document.used and document.before == document.after:
            return {}
        before, after = (r.data.get("data") for r in (self.read_original(config_map), config_map))
        if not isinstance(before, dict) or not isinstance(after, dict) or [*before] != [*after]:
            return None
        return {
            key: text
            for key, text in before.items()
            if isinstance(text, str) and _CHANGED.search(text)
        }

    def _fill_in(self, texts: list[str]) -> Iterator[_Document]:
        post_build = fields.mapping(self._app.declaration.data["spec"], "postBuild", ("spec",))
        strategy = fields.text(post_build, "substituteStrategy", ("spec", "postBuild"))
        self.is_on = self.variables.may_exist or strategy == "Always"
        # What substitution adds to the input is limited for all apps together.
        growth, key = self._workspace.substitution_growth, self._app.key
        growth[key] = 0
        for text in texts:
            if self.is_on and "$" in text and not self._is_exempt(text):
                document = self._fill_in_one(text, MAX_BYTES - sum([*growth.values()]))
                growth[key] += max(len(document.after) - len(text), 0)
                yield document
            else:
                yield _Document(text, text, [])

    def _is_exempt(self, text: str) -> bool:
        return _SWITCH in text and not self.applies_to(self._parse([text])[0])

    def _fill_in_one(self, text: str, limit: int) -> _Document:
        used: dict[str, Variable] = {}

        def value_of(name: str) -> str | Opaque:
            used[name] = self.variables.find(name)
            return self.variables.value_of(name)

        try:
            return _Document(text, substitute(text, value_of, limit), list(used.values()))
        except (SubstitutionError, RecursionError):
            code = "substitution-failed"
            message = (
                'holds a "${" that Flux cannot substitute; '
                f'write it as "$${{", or annotate the object with {_SWITCH}: disabled'
            )
        except TooLargeError:
            code = "input-too-large"
            message = (
                f"exceeds the input limit of {MAX_BYTES >> 20} MiB after variable substitution; "
                "look for an expression that multiplies a value, such as ${A//a/${A}}"
            )
        raise self._parse([text])[0].error(code, message)

    def _parse(self, texts: list[str]) -> list[Resource]:
        file = f"<{self._app.name}>"
        try:
            resources = self._workspace.read(Text(file, "---\n".join(texts)))
            problem = "an object has no apiVersion or kind"
        except ReloaderError as error:
            resources, problem = [], error.results[0].message
        if len(resources) != len(texts):
            message = f"is not valid after variable substitution: {problem}"
            raise failure("substitution-failed", message, file=file)
        return resources
