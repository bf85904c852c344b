"""`repo unstamp`: take out all that `repo init` and `repo stamp` added.

The edits come from the files and not from the builds, so they cover the unseen apps too.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from krm_reloader.manifests.files import KUSTOMIZATIONS, Text
from krm_reloader.manifests.reading import Manifest
from krm_reloader.manifests.resource import Resource
from krm_reloader.manifests.writing import write
from krm_reloader.repo.adopt.init import FIRST_LINE
from krm_reloader.repo.checkout.copies import Checkout
from krm_reloader.repo.locations import LOCATION_CLASSES, stamps_file
from krm_reloader.repo.locations.location import FileEdit
from krm_reloader.repo.locations.own_file import InOwnFile
from krm_reloader.repo.repository import BaselineMode, Repository
from krm_reloader.repo.stamps.baseline import file as baseline_file
from krm_reloader.repo.stamps.build import take_stamps_out
from krm_reloader.repo.stamps.choose import Choice
from krm_reloader.repo.stamps.kept import Deployed
from krm_reloader.repo.stamps.run import survey_repository
from krm_reloader.results import ReloaderError
from krm_reloader.settings.load import CONFIGS
from krm_reloader.settings.table import Settings
from krm_reloader.stamping.decide import restamped
from krm_reloader.stamping.scope import OWNER
from krm_reloader.stamping.workloads import find_workloads
from krm_reloader.yamltext.nodes import without_value

_LATEST = max(kind.edition for kind in LOCATION_CLASSES)


class Removal(NamedTuple):
    """The `edits` that were made, and the workloads whose pods they restart."""

    choice: Choice
    edits: list[FileEdit]
    restarted: list[Deployed]


def unstamp_repository(repository: Repository) -> Removal:
    """Remove every stamp, the baseline, and the config that `repo init` wrote."""
    before = repository.checkout
    checkout = before.edit({baseline_file.NAME: None})
    request = repository.request._replace(baseline=BaselineMode.DROP)
    choice = survey_repository(replace(repository, request=request, checkout=checkout))
    checkout = take_stamps_out(checkout, _LATEST)
    checkout = checkout.edit(dict(_remove_our_files(checkout)))
    paths = {user.location.path for user in choice.deployed if type(user.location) is InOwnFile}
    paths |= {path for built in choice.apps if built.build.gap for path in built.build.gap.inputs}
    paths = {*checkout.find_files_containing(b"krm-reloader"), *_keep_env_stamps(checkout, paths)}
    texts = (_remove_own_stamps(checkout.read(path), repository.settings) for path in paths)
    checkout = checkout.edit({text.file: text.encoded() for text in texts})
    edits = [
        FileEdit(path, old, new, [])
        for path, file in sorted(before.files.items())
        if checkout.files.get(path) is not file and not before.find_submodule(path)
        if (old := file.read()) != (new := _read_bytes(checkout, path))
    ]
    repository.write(edits)
    return Removal(choice, edits, list(filter(_is_restarted, choice.deployed)))


def _remove_our_files(checkout: Checkout) -> Iterator[tuple[str, bytes | None]]:
    yield from ((path, None) for path in checkout.list_named(stamps_file.NAME))
    for path in checkout.list_named(*KUSTOMIZATIONS):
        if not checkout.is_link(path) and stamps_file.NAME.encode() in checkout.files[path].read():
            yield path, stamps_file.edit_line(checkout.read(path), is_listed=False).encoded()
    config = CONFIGS[0]
    if checkout.has(config) and FIRST_LINE.strip() in checkout.read(config).text:
        yield config, None


def _keep_env_stamps(checkout: Checkout, paths: set[str]) -> Iterator[str]:
    """Reloader's variables look like ours, so only an app's own files lose those."""
    files = {file for path in paths for file in checkout.list_under(path)}
    return (path for path in checkout.find_files_containing(b"STAKATER_") if path in files)


def _remove_own_stamps(text: Text, settings: Settings) -> Text:
    """Take the stamps out of a file's workloads and HelmReleases. A template is left as it is."""
    try:
        manifest = Manifest(text.text, text.file)
        resources = [resource for resource in manifest.resources() if not resource.is_encrypted]
    except ReloaderError:
        return text
    changed = []
    for workload in find_workloads(resources, settings, []):
        # We never wrote to an invalid object.
        with suppress(ReloaderError):
            bare = _drop_claim(restamped(workload, workload.resource, []).stamped, settings)
            changed += [bare] if bare.data != workload.resource.data else []
    return text._replace(text=write(manifest, changed)) if changed else text


def _drop_claim(resource: Resource, settings: Settings) -> Resource:
    if settings.id == "default" or resource.annotation(OWNER) != settings.id:
        return resource
    return resource.with_data(
        without_value(resource.data, ("metadata", "annotations", OWNER), keep=1)
    )


def _read_bytes(checkout: Checkout, path: str) -> bytes | None:
    return checkout.files[path].read() if checkout.has(path) else None


def _is_restarted(user: Deployed) -> bool:
    workload = user.workload
    is_wired = any(d.rotation and d.rotation.is_committed for d in workload.dependencies)
    is_ours = (user.committed or is_wired) and not user.location.obstacle
    return bool(is_ours) and not workload.kind.rollout.keeps_pods
