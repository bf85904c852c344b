"""Tell a source whose content is in the input from a pointer, whose content comes later."""

from collections.abc import Container, Iterator
from typing import NamedTuple

from krm_reloader.regex import regex
from krm_reloader.results import shown_key
from krm_reloader.stamping.dependencies import Dependency
from krm_reloader.stamping.sources.ca_bundles import SERVICE_CA_MARK, TRUSTED_CA_MARK
from krm_reloader.stamping.sources.mirrors import Mirror
from krm_reloader.stamping.sources.placeholders import Substitution
from krm_reloader.stamping.sources.source import Source

# Annotations and labels that ask a controller to write an object's content.
_MIRROR_MARKS = (
    "reflector.v1.k8s.emberstack.com/reflects",
    "replicator.v1.mittwald.de/replicate-from",
)
_INJECTION_MARKS = (
    SERVICE_CA_MARK,
    TRUSTED_CA_MARK,
    "secret-generator.v1.mittwald.de/autogenerate",
)
# The placeholders of argocd-vault-plugin, vals and Bank-Vaults.
_STORE_PLACEHOLDER = regex(
    rb"<path:[^#<>\n]+#[^<>\n]+>|\bref\+[a-z0-9]+://|\A(>>)?vault:[^#\s]+#\S"
)
# With this annotation, argocd-vault-plugin fills in a bare `<key>` too.
_VAULT_PATH = "avp.kubernetes.io/path"
_BARE_PLACEHOLDER = regex(rb"<[^<>\n]+>")


class Pointer(NamedTuple):
    """Evidence that a source is a pointer: its real content is not in the input, but comes later.

    With `is_doubtful`, the input cannot tell for certain.
    """

    code: str
    reason: str
    is_doubtful: bool = False


def find_pointer(
    dependency: Dependency, substitution: Substitution, pod_variables: frozenset[str]
) -> Pointer | None:
    """Return the surest sign that a tracked dependency's content is not all in the input."""
    sources = dependency.sources
    if dependency.state != "tracked" or (dependency.rotation and dependency.rotation.is_followed):
        return None
    if is_locked(dependency):
        return _left_out_of_lock(dependency)
    # If an empty Secret and a SealedSecret share a name, classify by the SealedSecret.
    deciding = [source for source in sources if source.is_stand_in or source.has_keys] or sources
    carried = {name for name, key in dependency.carried.items() if key.is_complete}
    signs = [
        sign
        for source in deciding
        for sign in _signs(source, dependency.coverage.keys, substitution, pod_variables, carried)
    ]
    # Where the run follows a mirror to its original, the copy's own mark says nothing new.
    followed = [source for source in deciding if isinstance(source, Mirror)]
    if any(mark in s.resource.annotations for s in followed or deciding for mark in _MIRROR_MARKS):
        signs.append(
            Pointer(
                "source-mirrored",
                "its annotations mark it as a copy of another object, which a controller "
                "keeps in sync",
            )
        )
    if dependency.doubt:
        signs.append(Pointer("source-doubtful", dependency.doubt, True))
    absent = sorted(key for key in dependency.required_keys if not sources.may_have(key))
    signs += [
        Pointer(
            "key-missing",
            f"it lacks the key {shown_key(key)}, which something outside Git may add",
            True,
        )
        for key in absent
        if dependency.coverage.keys is None or key in dependency.coverage.keys
    ]
    return min(signs, key=lambda sign: sign.is_doubtful, default=None)


def _left_out_of_lock(dependency: Dependency) -> Pointer | None:
    """A lock may hold only some keys. An optional key that it lacks may not exist at all."""
    sources, keys = dependency.sources, dependency.coverage.keys
    if sources.has_all_keys or (keys is not None and keys <= sources.keys):
        return None
    is_doubtful = keys is not None and dependency.required_keys & keys <= sources.keys
    return Pointer(
        "lock-incomplete", "the lock file lacks some keys that the workload uses", is_doubtful
    )


def hides_values(source: Source) -> bool:
    """Say whether a source has a mask or a secret store's placeholder in the place of a value."""
    return source.is_masked or any(map(_STORE_PLACEHOLDER.search, source.content.values.values()))


def is_content(
    source: Source, substitution: Substitution, keys: frozenset[str] | None = None
) -> bool:
    """Say whether nothing suggests that the content of these keys, or of any, comes later."""
    is_mirror = any(mark in source.resource.annotations for mark in _MIRROR_MARKS)
    return not is_mirror and not any(_signs(source, keys, substitution, frozenset()))


def is_locked(dependency: Dependency) -> bool:
    """Say whether a lock stands in for a dependency's source."""
    return any(source.is_locked for source in dependency.sources)


def _signs(
    source: Source,
    keys: frozenset[str] | None,
    substitution: Substitution,
    pod_variables: frozenset[str],
    carried: Container[str] = (),
) -> Iterator[Pointer]:
    if source.is_stand_in and source.is_pointer and source.resource.kind != "Secret":
        reason = (
            f"its content comes from outside Git, and its {source.resource.kind} only says where "
            "to get the content"
        )
        yield Pointer("source-produced", reason)
        return
    marks = {**source.metadata("labels"), **source.resource.annotations}
    if any(marks.get(mark) not in (None, "", "false") for mark in _INJECTION_MARKS):
        yield Pointer(
            "source-produced", "its labels or annotations ask a controller to fill in its content"
        )
    if source.is_masked:
        yield Pointer(
            "source-masked", "it contains the placeholder **SOPS** instead of its real values"
        )
    values = source.content.values
    if not values or (source.kind == "Secret" and not any(values.values())):
        yield Pointer("source-empty", "it is empty, so something outside Git may fill it in", True)
    for key, value in sorted(source.content.among(keys).items()):
        is_bare = _VAULT_PATH in marks and _BARE_PLACEHOLDER.search(value)
        if is_bare or _STORE_PLACEHOLDER.search(value):
            yield Pointer(
                "placeholder",
                f"the key {shown_key(key)} contains a placeholder for a value from a secret store",
            )
        certainty = "no" if key in carried else substitution.fills_in(source, key, pod_variables)
        if certainty == "yes":
            yield Pointer(
                "placeholder",
                f"the key {shown_key(key)} contains a variable that is substituted after stamping",
            )
        elif certainty == "maybe":
            reason = f"the key {shown_key(key)} contains a variable that Flux may substitute"
            yield Pointer("placeholder", reason, True)
