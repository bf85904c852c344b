"""The errors of apps that would fail under their controller too."""

from collections.abc import Iterable

from krm_reloader.regex import regex
from krm_reloader.repo.apps.model import BuiltApp
from krm_reloader.reports.terminal import counted
from krm_reloader.results import Result

_MOST_CAUSES = 4
_MOST_LINES = 3
_PARTICULARS = regex(r"""\"[^"]*"|'[^']*'|[^\s/.]*[/.][^\s]+|\d+""")


def list_errors(apps: Iterable[BuiltApp], *, is_verbose: bool) -> list[Result]:
    """Return each failed app's errors. Apps that fail for one cause are printed as one."""
    causes: dict[object, list[BuiltApp]] = {}
    for built in apps:
        if built.errors:
            cause = built.key if is_verbose else tuple(map(find_cause, built.errors))
            causes.setdefault(cause, []).append(built)
    groups = list(causes.values())
    shown = groups if is_verbose else groups[:_MOST_CAUSES]
    results = []
    for group in shown:
        # An unreadable file stands for the apps that it declares, and is no further app.
        first, *others = [built for built in group if built.name != built.app.file] or group
        more = f", and {len(others)} more with the same error," if others else ""
        results.append(
            _error(
                f"the app {first.name} in the cluster {first.app.cluster}{more} cannot be built:"
            )
        )
        results += first.errors if is_verbose else first.errors[:_MOST_LINES]
    if rest := sum(map(len, groups[len(shown) :])):
        results.append(_error(f"{counted(rest, 'more app')} cannot be built, with other errors"))
    if groups:
        name = groups[0][0].app.plain_name
        cure = f"fix each app, or skip it with --ignore-apps {name} or repo.ignoreApps"
        is_cut = len(results) < sum(1 + len(b.errors) for group in groups for b in group)
        results.append(_error(f"{cure}; --verbose shows every error" if is_cut else cure))
    return results


def find_cause(result: Result) -> tuple[str, str]:
    """Return what messages of one cause share: all but their names, paths and numbers.

    Many messages are a program's own words, so the text is all that there is to compare.
    """
    return result.code, _PARTICULARS.sub("", result.message)


def _error(message: str) -> Result:
    return Result("error", message).with_code("app-failed")
