"""The `valuesFrom` entry that copies a hash to a pod template. Users commit the entry."""

from typing import Any, NamedTuple

from krm_reloader.kinds.producers import HASH_KEY
from krm_reloader.manifests.fields import Data
from krm_reloader.manifests.resource import Resource
from krm_reloader.regex import regex
from krm_reloader.repo.rotation.reasons import CannotFollowError
from krm_reloader.results import field_path
from krm_reloader.stamping.stamps import annotation_name, is_stamp_annotation
from krm_reloader.yamltext.nodes import value_at, with_value, without_value
from krm_reloader.yamltext.secret_text import has_secret

VALUES_FROM = ("spec", "valuesFrom")

# The HelmRelease's schema allows no other characters in a `targetPath`, and no longer path.
_STEP = regex(r"(?a)[\w./-]+")
_LONGEST_PATH = 250
_SECRET_NAME = regex(r"(?!.*sops-[0-9a-f]{16})[a-z0-9.-]+")
_UNESCAPED_DOT = regex(r"(?<!\\)\.")


class HashEntry(NamedTuple):
    """Copies the hash in `secret` to an annotation in the mapping at `route` of the values."""

    secret: str
    route: tuple[str, ...]

    def to_data(self) -> Data:
        """Return the entry of `valuesFrom`. It is not optional, so pods never lose the annotation.

        >>> print(HashEntry("db", ("web", "podAnnotations")).to_data()["targetPath"])
        web.podAnnotations.secret\\.krm-reloader\\.dev/db
        """
        steps = (*self.route, annotation_name("Secret", self.secret))
        path = ".".join(step.replace(".", "\\.") for step in steps)
        return {"kind": "Secret", "name": self.secret, "valuesKey": HASH_KEY, "targetPath": path}


def read_entry(entry: Any) -> HashEntry | None:
    """Read an entry of `valuesFrom`, or return None if the entry is the user's."""
    if value_at(entry, ("valuesKey",)) != HASH_KEY:
        return None
    steps = _UNESCAPED_DOT.split(str(entry.get("targetPath")))
    *route, annotation = (step.replace("\\.", ".") for step in steps)
    is_ours = is_stamp_annotation(annotation)
    return HashEntry(str(entry.get("name")), tuple(route)) if is_ours else None


def make_entry(secret: str, route: tuple[str, ...], values: Data) -> HashEntry:
    """Return the entry for a values path, or raise `CannotFollowError`.

    `values` are the release's own. helm-controller fails if a `targetPath` leads through a null.
    """
    entry = HashEntry(secret, route)
    if has_secret([secret, *route]) or not _SECRET_NAME.fullmatch(secret):
        raise CannotFollowError("no-values-path", "the Secret's name contains a variable")
    too_long = len(entry.to_data()["targetPath"]) > _LONGEST_PATH
    if too_long or not all(map(_STEP.fullmatch, route)):
        raise CannotFollowError(
            "no-values-path",
            f"the path of the chart value {field_path(route)} is too long for a valuesFrom "
            "targetPath, or has an unsupported character",
        )
    for depth, step in enumerate(route, 1):
        values = values.get(step, {})
        if not isinstance(values, dict):
            detail = (
                f"the HelmRelease sets the value {field_path(route[:depth])} to something other "
                "than a mapping"
            )
            raise CannotFollowError("no-values-path", detail)
    return entry


def check_release(release: Resource, secret_namespace: str) -> None:
    """Raise `CannotFollowError` if a HelmRelease cannot safely read a Secret's hash."""
    spec = release.data["spec"]
    if spec.get("kubeConfig"):
        raise CannotFollowError("other-cluster")
    if secret_namespace != release.namespace:
        raise CannotFollowError("other-namespace", release.namespace)
    if value_at(spec, ("upgrade", "remediation", "strategy")) == "uninstall":
        raise CannotFollowError("uninstalls")


def add_entries(data: Data, entries: list[HashEntry]) -> Data:
    """Return a HelmRelease with the entries after its own."""
    listed = [*(value_at(data, VALUES_FROM) or ()), *(entry.to_data() for entry in entries)]
    return dict(with_value(data, VALUES_FROM, listed)) if entries else data


def remove_entries(data: Data) -> Data:
    """Return a HelmRelease with only the user's own entries."""
    listed = value_at(data, VALUES_FROM)
    if not isinstance(listed, list) or not any(map(read_entry, listed)):
        return data
    if own := [entry for entry in listed if not read_entry(entry)]:
        return dict(with_value(data, VALUES_FROM, own))
    return dict(without_value(data, VALUES_FROM, keep=1))
