"""Run `repo init`, and print the answer and the next steps on one screen."""

from collections.abc import Iterator

from krm_reloader.cli.console import UsageError
from krm_reloader.cli.repo.invocation import Invocation
from krm_reloader.cli.repo.options import RepoOptions
from krm_reloader.cli.reporting import format_answer
from krm_reloader.plan.reasons import join_names
from krm_reloader.repo.adopt.init import Adoption, adopt_repository
from krm_reloader.repo.explain import explain_repository
from krm_reloader.repo.repository import BaselineMode
from krm_reloader.repo.stamps.baseline import file as baseline_file
from krm_reloader.repo.stamps.kept import Kept
from krm_reloader.reports.terminal import counted
from krm_reloader.results import printable
from krm_reloader.settings.load import CONFIGS

_MOST_NAMES = 3
_LEFTOVERS = (
    "Removing Reloader restarts nothing. Do not delete the STAKATER_* env vars or "
    "last-reloaded-from\nannotations from running workloads, or sync with Replace=true: doing so "
    "restarts the pods."
)


def run_init(invocation: Invocation) -> int:
    """Adopt a repository."""
    if invocation.repo_options.apps:
        raise UsageError("repo init does not accept --apps; use --namespaces or --ignore-apps")
    with invocation.open(previews_charts=True, baseline=BaselineMode.TAKE) as repository:
        # A config that Git ignores is not in the checkout, and must not be overwritten either.
        existing = [name for name in CONFIGS if (repository.top / name).exists()]
        config = invocation.options.config or next(iter(existing), "")
        flags = dict(invocation.options.settings)
        adoption = adopt_repository(repository, flags, has_config=bool(config))
        repository = adoption.repository
        repository.request = repository.request._replace(baseline=BaselineMode.KEEP)
        # With a config of the user's own, init does not search for Reloader.
        report = explain_repository(repository)[1] if config or adoption.reloader else None
    later = invocation if config else _drop_stored_options(invocation)
    done = [*_describe_config(adoption, config), *_describe_baseline(adoption, later)]
    parts = [
        _join(done),
        *([format_answer(report, later.spell_command)] if report else []),
        _join(_list_steps(adoption, later, has_answer=bool(report))),
    ]
    invocation.say("\n".join(parts))
    return 0


def _drop_stored_options(invocation: Invocation) -> Invocation:
    """The new config holds these options, so a later command does not need them."""
    options, given, _ = invocation
    kept: RepoOptions = given._replace(entries=None, ignored_apps=None)
    return Invocation(options._replace(settings={}), given if "repo" in options.settings else kept)


def _describe_config(adoption: Adoption, existing: str) -> Iterator[str]:
    edition, reloader = adoption.repository.settings.edition, adoption.reloader
    if existing:
        yield f"Left {existing} unchanged. It uses edition {edition}."
        return
    yield f"Wrote {CONFIGS[0]}, with edition {edition}."
    if not reloader:
        if adoption.repository.settings.auto_reload_all:
            yield (
                "  Found no Reloader in Git. To restart only annotated workloads, set "
                "autoReloadAll: false."
            )
        return
    auto = f"autoReloadAll: {str(reloader.settings['autoReloadAll']).lower()}"
    others = [name for name in reloader.settings if name != "autoReloadAll"]
    yield (
        f"  Settings copied from Reloader in {join_names(reloader.apps, 1)}: "
        f"{', '.join([auto, *others])}."
    )
    if reloader.left_out:
        yield (
            "  Reloader settings that were not copied, because their values are not in Git or "
            f"differ between installs: {', '.join(reloader.left_out)}."
        )


def _describe_baseline(adoption: Adoption, later: Invocation) -> Iterator[str]:
    choice = adoption.run.choice
    if spared := sum(user.kept is Kept.SPARED for user in choice.deployed):
        verb = "Wrote" if any(e.path == baseline_file.NAME for e in adoption.run.edits) else "Kept"
        yield (
            f"{verb} {baseline_file.NAME}, which records the current config of "
            f"{counted(spared, 'workload')}. Nothing restarts."
        )
        yield "  Each workload gets its stamps when its config next changes."
    else:
        yield "None of the workloads found needs a baseline file. Nothing restarts."
    if adoption.uncommitted:
        files = join_names(adoption.uncommitted, _MOST_NAMES)
        yield (
            f"  Your uncommitted edits to {files} are treated as already deployed, so they will "
            "not restart any pod."
        )
    unseen = [built for built in choice.apps if built.build.gap]
    groups = {
        "release": [b for b in unseen if b.app.is_release],
        "app": [b for b in unseen if not b.app.is_release],
    }
    for noun, apps in groups.items():
        if apps:
            names = join_names(sorted({built.app.plain_name for built in apps}), _MOST_NAMES)
            yield (
                "Not in the baseline file, because krm-reloader cannot render them yet: "
                f"{counted(len(apps), noun)} ({names})."
            )
    if unseen:
        hosts = sorted({error.host for error in adoption.repository.charts.refused})
        fetch = [f"--allow-host={host}" for host in hosts]
        if any("remote base" in built.build.gap.reason for built in unseen if built.build.gap):
            fetch = ["--allow-remote"]
        yield (
            "  Once they can be rendered, repo stamp would restart their pods. To avoid that "
            "restart, run:"
        )
        yield f"  {later.spell_command('stamp', '--no-restart', *fetch)}"
    results = [*choice.results, *adoption.run.results]
    judged = adoption.repository.settings.judged(results)
    if warnings := sum(result.severity == "warning" for result in judged):
        yield f"To see {counted(warnings, 'warning')} not shown here, run repo check."


def _list_steps(adoption: Adoption, later: Invocation, *, has_answer: bool) -> Iterator[str]:
    yield "Next steps"
    paths = [edit.path for edit in adoption.run.edits]
    steps = [f"Commit {' and '.join(paths)}."] if paths else []
    remove = "Remove Reloader" if adoption.reloader else "If Reloader runs, remove it"
    steps += [
        f"Before each commit, run: {later.spell_command('stamp')}",
        f"In CI, run: {later.spell_command('check')}",
        f'{remove} once the answer to "Can I remove the controller?" is yes. Until then, a change '
        "can restart a pod twice."
        if has_answer
        else f"To list the changes that stamps cannot cover, run: {later.spell_command('explain')}",
    ]
    yield from (f"  {number}. {step}" for number, step in enumerate(steps, 1))
    yield from (f"     {line}" for line in _LEFTOVERS.splitlines() if has_answer)
    yield f"To undo all of this, run: {later.spell_command('unstamp')}"


def _join(lines: Iterator[str] | list[str]) -> str:
    return "".join(f"{printable(line)}\n" for line in lines)
