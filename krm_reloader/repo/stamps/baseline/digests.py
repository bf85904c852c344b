"""What an entry records of a workload. Users commit these digests, so none may ever change.

A digest is the first 16 hex digits of the SHA-256 of some pairs, written as sorted netstrings (see
docs/stamp-format.md). The pairs of `committed` are the name and value of each committed stamp.
`sources` has a digest for each `Kind/name` that the workload tracks. Its pairs are the index of
each target with the source's hash there, and the expression and value in Git of each Flux variable
that no committed stamp carries. With `hmac`, a Secret's hash is keyed, and so is its digest.

An entry counts while `committed` and the digests of the tracked sources are still right.
"""

from collections.abc import Iterable

from krm_reloader.repo.stamps.baseline.file import Entry
from krm_reloader.repo.stamps.kept import Deployed
from krm_reloader.stamping.carried import VARIABLES, CarriedVariable
from krm_reloader.stamping.dependencies import Dependency
from krm_reloader.stamping.hashes import content_hash, netstrings, sha256_hex
from krm_reloader.stamping.stamps import Stamp


def make_entry(user: Deployed, cluster: str) -> Entry:
    """Describe a workload as it is now. A name that came from a Secret stays concealed."""
    resource, built = user.workload.resource, user.built
    pairs: dict[str, list[tuple[str, str]]] = {}
    for index, target in enumerate(user.workload.targets):
        for dependency in target.dependencies:
            if hashes := dependency.hashes or _hash_followed_secret(dependency):
                own = pairs.setdefault(_label(dependency), [])
                own += [(str(index), value) for value in hashes]
                own += [(v.expression, v.value) for v in list_waiting_variables(user, dependency)]
    release = built.app.plain_name if built.app.is_release else ""
    names = (cluster, resource.namespace, resource.kind, resource.name, built.applied_by.name)
    shown: list[str] = [str.__str__(name) for name in (*names, release)]
    sources = tuple(sorted((label, _digest(own)) for label, own in pairs.items()))
    return Entry._make([*shown, digest_stamps(user.committed), sources])


def _hash_followed_secret(dependency: Dependency) -> frozenset[str]:
    """Until the patches are committed, only the entry shows an edit of the ExternalSecret."""
    if not (dependency.rotation and dependency.rotation.is_followed):
        return frozenset()
    if dependency.rotation.is_committed:
        return frozenset(["live"])
    return frozenset(content_hash(source.content.values) for source in dependency.sources)


def list_waiting_rotations(user: Deployed) -> list[Dependency]:
    """Return the Secrets whose rotation is to be followed, and whose patches are not committed."""
    rotations = ((d, d.rotation) for d in user.workload.dependencies if d.rotation)
    return [d for d, rotation in rotations if rotation.is_followed and not rotation.is_committed]


def list_waiting_variables(user: Deployed, dependency: Dependency) -> list[CarriedVariable]:
    """Return the variables of a source that the committed stamps do not carry to the pods yet."""
    texts = [stamp.value for stamp in user.committed if stamp.name == VARIABLES]
    carried = {line for text in texts for line in text.splitlines()}
    return [variable for variable in dependency.variables if variable.expression not in carried]


def digest_stamps(stamps: Iterable[Stamp]) -> str:
    """Return a digest of the names and values of stamps, which is empty for no stamps.

    >>> digest_stamps([Stamp((), "configmap.krm-reloader.dev/cfg", "abc")])
    '9d47c10920fe83e9'
    """
    pairs = [(stamp.name, stamp.value) for stamp in stamps]
    return _digest(pairs) if pairs else ""


def list_changed_sources(entry: Entry, now: Entry, user: Deployed, *, is_partial: bool) -> set[str]:
    """Name the sources that were added, edited or deleted since an entry was recorded.

    A source that is no longer tracked has not changed. Nor has a missing source, if the run
    `is_partial`: that source may be in an app that the run does not see.
    """
    old, new = dict(entry.sources), dict(now.sources)
    states = ("excluded", "missing") if is_partial else ("excluded",)
    unknown = {_label(d) for d in user.workload.dependencies if d.state in states}
    if user.workload.skipped:
        unknown |= old.keys()
    changed = {label for label in old | new if old.get(label) != new.get(label)}
    return changed - (unknown - new.keys())


def _label(dependency: Dependency) -> str:
    return f"{dependency.kind}/{dependency.name}"


def _digest(pairs: Iterable[tuple[str, str]]) -> str:
    return sha256_hex(netstrings((name.encode(), value.encode()) for name, value in pairs))[:16]
