"""Build the Markdown that goes into the comment and the job's summary."""

import re
from collections.abc import Iterable, Sequence

from programs import Run

# GitHub takes 65,536 characters in a comment. The rest is for the comment's marker.
LONGEST_REPORT = 65_000
LONGEST_MESSAGE_LIST = 4_000
LONGEST_MESSAGE = 1_000
MOST_UNFOLDED_WARNINGS = 5
CUT_SHORT = "\nThe rest does not fit. See the job's log.\n"


def collect_messages(runs: Iterable[Run]) -> list[str]:
    """Return each error and warning that the commands printed, once, with the errors first."""
    lines = (line.removeprefix("krm-reloader: ") for run in runs for line in run.stderr.split("\n"))
    messages = dict.fromkeys(line for line in lines if line and not line.startswith("info: "))
    return sorted(messages, key=lambda message: message.startswith("warning: "))


def build_report(notes: Iterable[str], messages: Sequence[str], plan: str) -> str:
    """Join the action's own notes, the errors and warnings, and the plan's Markdown."""
    parts = [*notes, _list_messages(messages), plan]
    return _cut("\n\n".join(filter(None, parts)), LONGEST_REPORT)


def _list_messages(messages: Sequence[str]) -> str:
    if not messages:
        return ""
    has_errors = not messages[0].startswith("warning: ")
    title = f"{'Errors and warnings' if has_errors else 'Warnings'} ({len(messages)})"
    tag = "<details open>" if has_errors or len(messages) <= MOST_UNFOLDED_WARNINGS else "<details>"
    items = _cut("".join(map(_format_item, messages)), LONGEST_MESSAGE_LIST)
    return f"{tag}<summary><b>{title}</b></summary>\n\n{items}\n</details>"


def _format_item(message: str) -> str:
    """Put a message in a code span, where a link, a tag or a mention is only text."""
    if len(message) > LONGEST_MESSAGE:
        message = f"{message[:LONGEST_MESSAGE]} (cut short)"
    fence = "`" * (1 + max(map(len, re.findall("`+", message)), default=0))
    return f"- {fence} {message} {fence}\n"


def _cut(text: str, limit: int) -> str:
    """Keep the whole lines that fit, because half a line could leave a code span open."""
    if len(text) <= limit:
        return text
    return text[: text.rfind("\n", 0, limit - len(CUT_SHORT)) + 1] + CUT_SHORT
