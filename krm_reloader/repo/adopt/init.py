"""`repo init`: write the config, and take the baseline."""

from dataclasses import replace
from typing import NamedTuple

from krm_reloader.manifests.fields import Data
from krm_reloader.repo.adopt.reloader import Reloader, find_reloader
from krm_reloader.repo.checkout import git
from krm_reloader.repo.locations.location import FileEdit
from krm_reloader.repo.repository import Repository
from krm_reloader.repo.stamps.build import build_without_stamps
from krm_reloader.repo.stamps.run import StampRun, stamp_repository
from krm_reloader.settings.load import API_VERSION, CONFIGS, KIND
from krm_reloader.yamltext.render import dump

# `repo unstamp` knows the config by this line.
FIRST_LINE = (
    "# Written by `krm-reloader repo init`. `repo unstamp` removes a config with this line.\n"
)
_EDITION = 3
# The comment keeps Argo CD from applying the file, and the annotation keeps kustomize and Flux.
_HEAD = f"""\
{FIRST_LINE}# +argocd:skip-file-rendering
apiVersion: {API_VERSION}
kind: {KIND}
metadata:
  name: repo
  annotations:
    config.kubernetes.io/local-config: "true"
"""


class Adoption(NamedTuple):
    """`repository` has the files that `run` wrote. `reloader` is the controller that it deploys."""

    repository: Repository
    run: StampRun
    reloader: Reloader | None
    # The apps' files with uncommitted edits, which the baseline takes to be deployed already.
    uncommitted: list[str]


def adopt_repository(repository: Repository, flags: Data, *, has_config: bool) -> Adoption:
    """Write a config, unless there is one, and the baseline. All files are written, or none.

    The config keeps the settings in `flags`, the entries and the ignored apps, since every later
    run must see the repository as this run did.
    """
    edits, reloader = [], None
    if not has_config:
        request = repository.request
        given = {"entries": repository.list_entries(repository.settings)}
        given["ignoreApps"] = list(request.ignored_apps)
        if repo := {name: value for name, value in given.items() if value and "repo" not in flags}:
            flags = {**flags, "repo": repo}
        first = _apply(repository, [_write_config(flags)])
        clusters = first.decide(build_without_stamps(first, may_fail=False))
        reloader = find_reloader(clusters, repository.checkout)
        edits = [_write_config({**(reloader.settings if reloader else {}), **flags})]
        repository = _apply(repository, edits)
    run = stamp_repository(repository, is_dry_run=False, other_edits=edits)
    return Adoption(
        _apply(repository, run.edits), run, reloader, _list_uncommitted(repository, run)
    )


def _list_uncommitted(repository: Repository, run: StampRun) -> list[str]:
    revision = repository.checkout.revision
    if not (revision and run.choice.baseline.recorded):
        return []
    read = {path for built in run.choice.apps for path in built.build.inputs}
    return [path for path in git.list_changed(repository.top, revision) if path in read]


def _write_config(settings: Data) -> FileEdit:
    text = _HEAD + dump({"spec": {"edition": _EDITION, **settings}})
    return FileEdit(CONFIGS[0], None, text.encode(), [])


def _apply(repository: Repository, edits: list[FileEdit]) -> Repository:
    checkout = repository.checkout.edit({edit.path: edit.new for edit in edits})
    edited = replace(repository, checkout=checkout)
    edited.charts = repository.charts
    return edited
