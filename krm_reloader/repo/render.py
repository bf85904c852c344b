"""`repo render`: a file of stamped manifests for each app."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from krm_reloader.manifests import files
from krm_reloader.manifests.fields import Data
from krm_reloader.manifests.files import Text
from krm_reloader.manifests.inplace import FileChange, replace_files
from krm_reloader.manifests.reading import Manifest
from krm_reloader.manifests.resource import Place, Resource
from krm_reloader.repo.apps.clusters import Cluster
from krm_reloader.repo.apps.model import AppKey, BuiltApp
from krm_reloader.repo.checkout.copies import RENDERED_HEADER
from krm_reloader.repo.locations.location import StampLocation
from krm_reloader.repo.locations.object_edits import ObjectEdit
from krm_reloader.repo.locations.post_renderer import (
    EntryEdit,
    InPostRenderer,
    list_our_entries,
    make_entries,
)
from krm_reloader.repo.repository import Repository
from krm_reloader.repo.stamps.baseline.restart_stamp import RESTART_SOURCE, copy_restart_stamp
from krm_reloader.repo.stamps.build import build_without_stamps
from krm_reloader.repo.stamps.choose import Choice, choose_stamps
from krm_reloader.repo.stamps.kept import Deployed, Kept
from krm_reloader.results import ObjectRef, Result, failure
from krm_reloader.stamping.sources.source import Source
from krm_reloader.stamping.stamps import Stamp
from krm_reloader.yamltext.nodes import without_value
from krm_reloader.yamltext.render import dump
from krm_reloader.yamltext.secret_text import reveal


class Written(NamedTuple):
    """How many files a render wrote, those that it removed, and its warnings."""

    written: int
    removed: list[Path]
    warnings: list[Result]


def as_path(name: str) -> Path:
    """Turn the name of a cluster or an app into a path that stays in its folder.

    >>> as_path("https://10.0.0.1:6443").as_posix(), as_path("/../a b/.git").as_posix()
    ('10.0.0.1%3A6443', '%2E./a%20b/%2Egit')
    """
    steps = (
        step for step in re.sub(r"^\w+://", "", reveal(name)).split("/") if step not in ("", ".")
    )
    return Path(*(re.sub(r"^\.", "%2E", quote(step, safe="", errors="replace")) for step in steps))


def choose_rendered_stamps(repository: Repository, out: Path) -> Choice:
    """Choose the stamps. A stamp that is kept comes from the app's file of an earlier render."""

    def read(cluster: Cluster, resource: Resource, location: StampLocation) -> Resource:
        built, original = cluster.origins[resource.place]
        if isinstance(location, InPostRenderer):
            return location.read_from(_read_release(repository, out, built))
        earlier = _read_file(_find_file(out, built)).get(original.ref)
        return earlier or location.read(repository.checkout)

    apps = build_without_stamps(repository, may_fail=False)
    choice = choose_stamps(repository, repository.decide(apps), read)
    if not repository.checkout.find_files_containing(RESTART_SOURCE.encode()):
        return choice
    deployed = [copy_restart_stamp(user, repository.checkout) for user in choice.deployed]
    return choice._replace(deployed=deployed)


def warn_incomplete(clusters: Iterable[Cluster]) -> Iterator[Result]:
    """Warn about each app whose manifests keep a placeholder, or cannot be written."""
    for cluster in clusters:
        for built in (
            built for built in cluster.apps if built.is_selected and not built.app.is_release
        ):
            app, build = built.app, built.build
            if secret := next(filter(_has_ciphertext, build.resources), None):
                message = (
                    "is generated from an encrypted file that only Flux can decrypt, so repo "
                    "render writes no file for its app; commit an encrypted Secret instead of "
                    "generating the Secret"
                )
                yield secret.warning("app-unavailable", message)
            elif build.variables.sops_words or build.variables.unfilled:
                message = (
                    "uses variables that are encrypted or not in Git, so the rendered file still "
                    "contains their placeholders. Before you apply the file, substitute only those "
                    "variables. Leave every other ${...} unchanged, because text that you escaped "
                    "as $${...} also appears as ${...} in the rendered file"
                )
                yield app.declaration.warning("placeholders-kept", message)


def write_rendered(repository: Repository, choice: Choice, out: Path) -> Written:
    """Write `CLUSTER/APP.yaml` for each app, and remove the files of apps that are gone.

    A run that an ENTRY or `exclude` narrows removes only what a run with the same ones wrote.
    """
    settings, head = repository.settings, f"{RENDERED_HEADER}\n"
    if repository.request.entries:
        head += f"# Entries: {json.dumps(sorted(repository.list_entries(settings)))}\n"
    if settings.exclude:
        head += f"# Exclude: {json.dumps(settings.exclude)}\n"
    wanted: dict[Path, bytes | None] = {}
    kept: set[Path] = set()
    releases = _stamp_releases(repository, choice, out)
    for cluster in choice.clusters:
        documents = _list_documents(cluster, choice, releases)
        for built in (built for built in cluster.apps if not built.app.is_release):
            path = _find_file(out, built)
            if path in wanted or not path.resolve().is_relative_to(out.resolve()):
                message = (
                    "is the output path of two apps, or is a symlink to a path outside the "
                    "output folder; pass an empty folder to --out"
                )
                raise failure("out-invalid", message, file=str(path))
            # An incomplete file would make a controller prune the rest of the app.
            if (
                not built.is_selected
                or built.build.gap
                or any(map(_has_ciphertext, built.build.resources))
            ):
                kept.add(path)
            else:
                wanted[path] = (head + _write_text(built, documents.get(built.key, []))).encode()
    try:
        others = sorted(set(out.rglob("*.yaml")) - wanted.keys() - kept)
        gone = [path for path in others if not repository.request.apps and _is_ours(path, head)]
        for path in wanted:
            if path.exists() and not _is_ours(path):
                message = (
                    "already exists, and was not written by repo render; remove the file, or "
                    "pass another folder to --out"
                )
                raise failure("out-invalid", message, file=str(path))
        for path in wanted:
            path.parent.mkdir(parents=True, exist_ok=True)
        # An unseen app may be the parent of the apps that seem to be gone.
        removed, left = ([], gone) if kept else (gone, [])
        changes = wanted | dict.fromkeys(removed)
        olds = {path: path.read_bytes() for path in changes if path.exists()}
    except OSError as error:
        message = f"cannot be written ({error.strerror}); pass a writable folder to --out"
        raise failure("out-invalid", message, file=str(error.filename)) from None
    replace_files([FileChange(str(path), olds.get(path), new) for path, new in changes.items()])
    message = (
        "was not deleted, because it may belong to an app that could not be rendered; delete the "
        "file if its app no longer exists"
    )
    doubts = [Result("warning", message, file=str(path)).with_code("out-stale") for path in left]
    return Written(len(wanted), removed, doubts)


def _find_file(out: Path, built: BuiltApp) -> Path:
    return Path(f"{out / as_path(built.app.target_cluster) / as_path(built.name)}.yaml")


def _read_file(path: Path) -> dict[ObjectRef, Resource]:
    return _parse_file(files.read([str(path)])[0]) if _is_ours(path) else {}


@lru_cache(maxsize=4)
def _parse_file(text: Text) -> dict[ObjectRef, Resource]:
    return {resource.ref: resource for resource in Manifest(text.text, text.file).resources()}


def _read_release(repository: Repository, out: Path, built: BuiltApp) -> Resource:
    """Return a HelmRelease with the stamps of the earlier render, or else the committed stamps."""
    earlier = _read_file(_find_file(out, built.applied_by)).get(built.app.declaration.ref)
    return earlier or built.locate_declaration().read(repository.checkout)


def _stamp_releases(repository: Repository, choice: Choice, out: Path) -> dict[Place | None, Data]:
    """Give each rendered HelmRelease its post-renderer. An unseen release keeps its own."""
    placed: dict[AppKey, list[tuple[InPostRenderer, ObjectEdit]]] = {}
    for user in choice.deployed:
        if isinstance(user.location, InPostRenderer):
            edit = user.make_edit(_choose_own_stamps(user))
            placed.setdefault(user.built.key, []).append((user.location, edit))
    stamped = {}
    for built in (built for built in choice.apps if built.app.is_release):
        entries = make_entries(placed.get(built.key, ()))
        if built.build.gap:
            entries = list_our_entries(_read_release(repository, out, built))
        stamped[built.app.declaration.place] = EntryEdit(entries).apply(built.app.declaration)
    return stamped


def _choose_own_stamps(user: Deployed) -> list[Stamp]:
    """Each app has a file of its own, so an unseen app shares no stamps with another app."""
    return user.fill_in(
        user.workload.stamps if user.kept is Kept.SHARED_WITH_UNSEEN else user.stamps
    )


def _has_ciphertext(resource: Resource) -> bool:
    """A generator's encrypted file gives a Secret that nothing could decrypt afterwards."""
    if resource.kind != "Secret" or resource.group or resource.is_encrypted:
        return False
    values = Source("Secret", resource).content.values.values()
    return any(b"ENC[AES256_GCM," in value for value in values)


def _is_ours(path: Path, head: str = RENDERED_HEADER) -> bool:
    is_file = path.is_file() and not path.is_symlink()
    return is_file and path.read_bytes().startswith(head.encode())


def _list_documents(
    cluster: Cluster, choice: Choice, releases: Mapping[Place | None, Data]
) -> dict[AppKey, list[Data]]:
    """Return each app's stamped objects, without a namespace that only its controller gives."""
    outcomes = [*(run.outcome for run in cluster.plugin_outcomes), cluster.outcome]
    changed = {r.place: r.data for outcome in outcomes for r in outcome.changed()}
    changed = {**cluster.replaced, **changed, **releases}
    for user in choice.deployed:
        if user.cluster is cluster and _choose_own_stamps(user) != user.workload.stamps:
            workload = user.workload.stamped
            changed[workload.place] = user.make_edit(_choose_own_stamps(user)).apply(workload)
    documents: dict[tuple[str, str], list[Data]] = {}
    for place, (built, given) in cluster.origins.items():
        data = changed.get(place, given.data)
        data = choice.rotation.patch(given, data) if choice.rotation else data
        if data is not given.data and "namespace" not in given.metadata:
            data = without_value(data, ("metadata", "namespace"), keep=1)
        documents.setdefault(built.key, []).append(data)
    for data, beside in (created for outcome in outcomes for created in outcome.created):
        documents[cluster.origins[beside.place].built.key].append(data)
    return documents


def _write_text(built: BuiltApp, documents: list[Data]) -> str:
    return "".join(f"---\n{dump(_copy_for_output(reveal(data), built))}" for data in documents)


def _copy_for_output(value: Any, built: BuiltApp) -> Any:
    """Copy a value into plain collections, with each stand-in turned back into its placeholder."""
    if isinstance(value, dict):
        return {_copy_for_output(k, built): _copy_for_output(v, built) for k, v in value.items()}
    if isinstance(value, list):
        return [_copy_for_output(item, built) for item in value]
    for word, placeholder in built.build.variables.sops_words.items():
        if isinstance(value, str) and word in value:
            value = value.replace(word, placeholder)
    return value
