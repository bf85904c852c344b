"""The commands that look at one input and change nothing: check, explain and patches."""

import json
import shlex
from collections.abc import Sequence

from krm_reloader import pipeline
from krm_reloader.cli.console import FINDING, emit
from krm_reloader.cli.context import console_for, read_input, settings_for
from krm_reloader.cli.flags import Options, as_arguments
from krm_reloader.cli.screen import screen
from krm_reloader.manifests.resource import Resource
from krm_reloader.reports import answer, unchecked
from krm_reloader.reports.absent_rules import absent_rules
from krm_reloader.reports.check import check as find_outdated
from krm_reloader.reports.explain import explain as explained
from krm_reloader.reports.explain_filters import only_source, only_workload
from krm_reloader.reports.explain_json import as_data
from krm_reloader.reports.explain_mermaid import as_mermaid
from krm_reloader.reports.explain_table import as_table
from krm_reloader.reports.explanation import Report
from krm_reloader.reports.patches import doubts
from krm_reloader.reports.patches import patches as as_patches
from krm_reloader.reports.terminal import as_operand
from krm_reloader.results import Result, printable
from krm_reloader.settings.table import Settings
from krm_reloader.stamping.checks.unseen import find_unseen

_UNDER_KUSTOMIZE = (
    "If you expected kustomize to run krm-reloader, build with --enable-alpha-plugins "
    "--enable-exec,\nand list the krm-reloader function last under transformers in the outermost "
    "overlay.\n"
)


def _load(paths: Sequence[str], options: Options) -> tuple[list[Resource], Settings, list[Result]]:
    """Return the objects of every kind, the settings, and the files whose objects are not seen."""
    given = read_input(paths, options, custom_kinds=True)
    settings = settings_for(given, options)
    return given.resources(settings), settings, unchecked.unread_files(settings, given.passed_over)


def check(paths: Sequence[str], options: Options) -> int:
    """Print each missing or stale stamp with the command that fixes it, or else a summary."""
    resources, settings, unread = _load(paths, options)
    outcome, findings = find_outdated(resources, settings)
    checked = unchecked.checked_count(outcome)
    unseen = find_unseen(outcome.resources, outcome.workloads, settings)
    results = [*outcome.results, *unread, *unchecked.warnings(checked, unseen, settings.edition)]
    if findings:
        results += absent_rules(resources, settings)
    _warn(settings.judged(results), options)
    if not findings:
        summary = unchecked.summary(
            checked, unseen, unread, unchecked.kept_count(outcome.workloads)
        )
        emit("" if options.quiet else summary)
        return 0
    lines = "".join(f"{str(finding).removeprefix('error: ')}\n" for finding in findings)
    emit(f"{lines}\n{_cure(paths, options)}")
    return FINDING


def _warn(results: list[Result], options: Options) -> None:
    """Leave out the infos, which tell of stamps that these commands do not write."""
    console_for(options).report(result for result in results if result.severity != "info")


def _cure(paths: Sequence[str], options: Options) -> str:
    if not paths or "-" in paths:
        command = printable(shlex.join(["krm-reloader", "stamp", *as_arguments(options)]))
        return f"To fix it, pipe the manifests through: {command}\n{_UNDER_KUSTOMIZE}"
    words = ["krm-reloader", "stamp", "--in-place", *as_arguments(options), *map(as_operand, paths)]
    return f"To fix it, run: {printable(shlex.join(words))}\n"


def explain(
    paths: Sequence[str],
    options: Options,
    form: str | None,
    workload: str | None,
    source: str | None,
) -> int:
    """Print what each workload depends on."""
    resources, settings, unread = _load(paths, options)
    outcome = pipeline.run(resources, settings)
    _warn(outcome.results, options)
    print_explained(explained(outcome, settings, unread=unread), form, workload, source)
    return 0


def format_answer(report: Report, spell: answer.SpellCommand = answer.spell_repo_command) -> str:
    """Return the answer to "Can I remove the controller?", for this terminal."""
    return "".join(f"{line}\n" for line in answer.format_answer(report, screen(), spell))


def print_explained(
    report: Report,
    form: str | None,
    workload: str | None,
    source: str | None,
    spell: answer.SpellCommand = answer.spell_repo_command,
) -> None:
    """Narrow a report by `--workload` and `--source`, and print it in a `--format`.

    With no format, print the table if there is a filter, and otherwise the answer alone.
    """
    form = form or ("answer" if workload is None and source is None else "table")
    if workload is not None:
        report = only_workload(report, workload)
    if source is not None:
        report = only_source(report, source)
    if form == "json":
        emit(json.dumps(as_data(report), indent=2) + "\n")
    elif form == "mermaid":
        emit(as_mermaid(report))
    elif form == "answer" and source is None:
        emit(format_answer(report, spell))
    else:
        emit(as_table(report, screen(), of_source=source is not None, spell=spell))


def patches(paths: Sequence[str], options: Options) -> int:
    """Print the stamps as kustomize patches."""
    given = read_input(paths, options)
    settings = settings_for(given, options)
    settings.strategy = "annotations"
    outcome = pipeline.run(given.resources(settings), settings)
    text = as_patches(outcome, settings)
    console_for(options).report(settings.judged([*outcome.results, *doubts(outcome)]))
    emit(text)
    return 0
