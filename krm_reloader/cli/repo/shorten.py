"""Fit the warnings of a large repository on one screen."""

from collections import Counter
from itertools import zip_longest

from krm_reloader.codes import WARNINGS
from krm_reloader.repo.apps.failures import find_cause
from krm_reloader.results import Result

_MOST_PER_CODE = 10
# With the errors of failed apps, this makes 60 lines at most.
_MOST_LINES = 40


def shorten_warnings(results: list[Result]) -> list[Result]:
    """Keep the first warnings of each code, a different cause first, and count the rest."""
    causes: dict[str, dict[object, list[Result]]] = {}
    for result in results:
        if _can_be_counted(result):
            causes.setdefault(result.code, {}).setdefault(find_cause(result), []).append(result)
    severities = {result.code: result.severity for result in results}
    counts = Counter(result.code for result in results if _can_be_counted(result))
    most = _MOST_PER_CODE
    while most > 1 and sum(min(count, most + 1) for count in counts.values()) > _MOST_LINES:
        most -= 1
    hidden: set[Result] = set()
    for groups in causes.values():
        in_turns = [result for row in zip_longest(*groups.values()) for result in row if result]
        hidden.update(in_turns[most:])
    return [result for result in results if result not in hidden] + [
        Result(
            severities[code],
            f"and {count - most} more messages with this code; --verbose shows them",
        ).with_code(code)
        for code, count in counts.items()
        if count > most
    ]


def _can_be_counted(result: Result) -> bool:
    """An error that has a warning's code is about one object, and the next is much the same."""
    return result.severity == "warning" or (result.code in WARNINGS and bool(result.resource))
