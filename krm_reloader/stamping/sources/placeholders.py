"""Tell a `${VAR}` that Flux fills in from one that a shell or the program itself expands."""

from collections.abc import Callable, Container, Iterable
from typing import Any, Literal

from krm_reloader.manifests.resource import Resource
from krm_reloader.regex import regex
from krm_reloader.stamping.sources.source import Source
from krm_reloader.yamltext.nodes import value_at

# Whether a `${VAR}` in an object is filled in later, or None if the caller does not know.
HasVariables = Callable[[Resource], bool | None]
Certainty = Literal["yes", "maybe", "no"]

_FLUX = "kustomize.toolkit.fluxcd.io"
_VARIABLE = regex(rb"(?<!\$)\$\{([A-Za-z_]\w*)[-}:=/#%^,]")
_SCRIPT_NAME = regex(r"(?i:\.(ba|z)?sh$|(?<![a-z])script)|[a-z]Script")
_SCRIPT_LINE = regex(rb"(?m)^[ \t]*(#!/|set -|echo |exec |export |if \[|for \w+ in )")


def variables_in(text: bytes) -> set[str]:
    """Return the names of the variables that Flux would substitute in a text.

    >>> sorted(variables_in(b"${HOST}:${PORT:=80} $${ESCAPED} $BARE ${a.b}"))
    ['HOST', 'PORT']
    """
    return {name.decode() for name in _VARIABLE.findall(text)}


class Substitution:
    """Tells whether Flux's `postBuild` will fill in a `${VAR}` in a source."""

    def __init__(
        self, resources: Iterable[Resource], sources: list[Source], has_variables: HasVariables
    ) -> None:
        self._has_variables = has_variables
        # By namespace and name.
        self._substitutes: dict[tuple[str, str], bool] = {}
        self._defined: set[str] = set()
        read = set()
        for resource in resources:
            if (resource.group, resource.kind) == (_FLUX, "Kustomization"):
                inline = _of_type(dict, resource.data, "spec", "postBuild", "substitute")
                refs = _of_type(list, resource.data, "spec", "postBuild", "substituteFrom")
                self._substitutes[resource.namespace, resource.name] = bool(inline or refs)
                self._defined.update(inline)
                read |= {(_of_type(str, ref, "kind"), _of_type(str, ref, "name")) for ref in refs}
        for source in sources:
            if (source.kind, source.name) in read:
                self._defined.update(_of_type(dict, source.resource.data, "data"))
                self._defined.update(_of_type(dict, source.resource.data, "stringData"))

    def fills_in(self, source: Source, key: str, pod_variables: Container[str]) -> Certainty:
        """Say whether Flux will change a value. `pod_variables` are the workload's env vars."""
        resource, content = source.resource, source.content
        names = variables_in(content.values[key])
        if not names or _is_encoded(source, key):
            return "no"
        labels = _of_type(dict, resource.metadata, "labels")
        switch = f"{_FLUX}/substitute"
        if "disabled" in (labels.get(switch), resource.annotations.get(switch)):
            return "no"
        owner = (
            _of_type(str, labels, f"{_FLUX}/namespace"),
            _of_type(str, labels, f"{_FLUX}/name"),
        )
        for known in (self._has_variables(resource), self._substitutes.get(owner)):
            if known is not None:
                return "yes" if known else "no"
        # The API server would refuse text that is not base64, so something must replace it.
        if key in content.undecoded or names & self._defined:
            return "yes"
        if any(owner) or any(self._substitutes.values()):
            return "maybe"
        if _SCRIPT_NAME.search(key) or _SCRIPT_LINE.search(content.values[key]):
            return "no"
        # Dashboards and log formats have variables of their own, which are not in capitals.
        unexplained = (name for name in names if name.isupper() and name not in pod_variables)
        return "maybe" if any(unexplained) else "no"


def _is_encoded(source: Source, key: str) -> bool:
    """Flux substitutes in an object's YAML, so it sees nothing inside base64."""
    if source.resource.kind != source.kind or key in source.content.undecoded:
        return False
    plain = "stringData" if source.kind == "Secret" else "data"
    return key not in _of_type(dict, source.resource.data, plain)


def _of_type(expected: type, data: Any, *route: str) -> Any:
    """Return a field, or an empty value if it has another type: a report must not fail on it."""
    value = value_at(data, route)
    return value if isinstance(value, expected) else expected()
