"""Read and write the baseline. Users commit it, so its text may never change."""

import math
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from krm_reloader.manifests import files
from krm_reloader.manifests.files import Text
from krm_reloader.manifests.reading import Manifest
from krm_reloader.repo.checkout import git
from krm_reloader.repo.checkout.copies import Checkout
from krm_reloader.repo.locations.location import Draft
from krm_reloader.results import ReloaderError, failure, field_path
from krm_reloader.settings.load import API_VERSION

NAME = ".krm-reloader.baseline.yaml"
# The comment keeps Argo CD from applying the file, and the annotation keeps kustomize and Flux.
_HEAD = f"""\
# Written by `krm-reloader repo stamp`. After a merge conflict, keep both sides and run it again.
# +argocd:skip-file-rendering
apiVersion: {API_VERSION}
kind: Baseline
metadata:
  name: baseline
  annotations:
    config.kubernetes.io/local-config: "true"
workloads:
"""
_OPTIONAL = ("release", "committed")
_CURE = (
    "after a merge conflict, keep the lines from both sides; otherwise restore the file from Git"
)


class Entry(NamedTuple):
    """A workload whose pods already have the config that `sources` describes.

    `committed` is a digest of the stamps that the workload had then, and is empty if it had none.
    `sources` has the `Kind/name` and a digest of each source, sorted.
    """

    cluster: str
    namespace: str
    kind: str
    name: str
    app: str
    release: str
    committed: str
    sources: tuple[tuple[str, str], ...]

    @property
    def label(self) -> str:
        """The workload's name in a message."""
        return "/".join(filter(None, (self.kind, self.namespace, self.name)))

    @property
    def workload(self) -> tuple[str, str, str]:
        """What tells the workload from the others of its cluster."""
        return self.namespace, self.kind, self.name

    def find_release(self) -> str:
        """Name the workload's HelmRelease. Before edition 3, the release itself is the workload."""
        return f"{self.namespace}/{self.name}" if self.kind == "HelmRelease" else self.release


def read_entries(checkout: Checkout) -> list[Entry]:
    """Return the entries of a checkout's baseline, if it has a baseline."""
    return parse_entries(checkout.read(NAME)) if checkout.has(NAME) else []


def read_earlier_entries(checkout: Checkout) -> list[Entry]:
    """Return the entries of the last commit, and of a commit that is being merged."""
    entries = []
    for revision in (checkout.revision, "MERGE_HEAD"):
        # The work tree may hold the cure for a damaged file.
        with suppress(ReloaderError):
            if checkout.top and (content := git.read_file(checkout.top, revision, NAME)):
                entries += parse_entries(files.decode(content, NAME))
    return entries


@lru_cache(maxsize=4)
def parse_entries(text: Text) -> list[Entry]:
    """Return the entries in the order of the file, or raise `ReloaderError`."""
    from krm_reloader.settings.baseline_schema import BASELINE_SCHEMA
    from krm_reloader.settings.nested import schema_faults

    try:
        documents = Manifest(text.text, text.file).documents
    except ReloaderError as error:
        damage = _refuse("it is not valid YAML").results[0]
        raise ReloaderError(damage._replace(line=error.results[0].line)) from None
    roots = [document.root for document in documents if document.root is not None]
    if len(roots) != 1 or not isinstance(roots[0], dict):
        raise _refuse("it must contain exactly one object")
    for fault in schema_faults(BASELINE_SCHEMA, roots[0]):
        problem = fault.message.partition(";")[0]
        raise _refuse(f"{field_path(fault.route) or 'it'}: {problem}")
    return [
        Entry(
            **{**dict.fromkeys(_OPTIONAL, ""), **row, "sources": (*sorted(row["sources"].items()),)}
        )
        for row in roots[0]["workloads"]
    ]


def _refuse(problem: str) -> ReloaderError:
    return failure("baseline-invalid", f"is damaged ({problem}); {_CURE}", file=NAME)


def write_text(entries: Iterable[Entry]) -> str:
    """Write a baseline: one line for each entry, sorted."""
    import yaml

    lines = []
    for entry in sorted(set(entries)):
        fields = {k: v for k, v in entry._asdict().items() if v or k not in _OPTIONAL}
        row = {k: dict(v) if k == "sources" else str.__str__(v) for k, v in fields.items()}
        line = yaml.safe_dump(
            row, default_style='"', default_flow_style=True, sort_keys=False, width=math.inf
        )
        lines.append(f"- {line}")
    return _HEAD + "".join(lines)


def write_entries(draft: Draft, entries: Iterable[Entry]) -> None:
    """Give the draft a baseline with these entries. A formatter's changes do not count."""
    old, new = read_entries(draft.checkout), sorted(set(entries))
    if not new:
        draft.put(NAME, None, sorted({entry.label for entry in old}))
    elif sorted(old) != new:
        labels = sorted({entry.label for entry in {*old} ^ {*new}})
        draft.put(NAME, Text(NAME, write_text(new)), labels or ["repeated lines"])
