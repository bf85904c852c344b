"""The explain report as a Mermaid graph."""

import re

from krm_reloader.reports.explanation import Report
from krm_reloader.results import printable

_MOST_KEYS = 3


def as_mermaid(report: Report) -> str:
    """Draw an arrow from each source to each workload that uses it: dotted if not by content."""
    by_app: dict[str, list[str]] = {}
    source_ids: dict[tuple[str, str, str], str] = {}
    for number, row in enumerate(report.workloads):
        lines, workload = by_app.setdefault(row.app, []), row.workload
        note = f" (skipped: {workload.skipped})" if workload.skipped else ""
        lines.append(f"w{number}[{_quoted(f'{workload.resource.ref}{note}')}]")
        for source in row.sources:
            identity = (row.app, row.namespace, source.label)
            if identity not in source_ids:
                source_ids[identity] = f"s{len(source_ids)}"
                lines.append(f"{source_ids[identity]}([{_quoted(source.label)}])")
            keys = source.keys or []
            shown = ", ".join(keys) if len(keys) <= _MOST_KEYS else f"{len(keys)} keys"
            is_content = source.coverage == "content"
            arrow, label = ("-->", shown) if is_content else ("-.->", source.coverage)
            text = f"|{_quoted(label)}|" if label else ""
            lines.append(f"{source_ids[identity]} {arrow}{text} w{number}")
    for number, entry in enumerate(report.unseen):
        if not entry.unseen.is_stamped:
            node = f"u{number}[/{_quoted(f'{entry.resource.ref} (pods not visible)')}/]"
            by_app.setdefault(entry.app, []).append(node)
    graph = by_app.pop("", [])
    for number, (app, lines) in enumerate(by_app.items()):
        graph += [f"subgraph a{number}[{_quoted(app)}]", *(f"  {line}" for line in lines), "end"]
    return "flowchart LR\n" + "".join(f"  {line}\n" for line in graph)


def _quoted(text: str) -> str:
    """Escape every character that Mermaid, its Markdown or HTML could read as syntax."""
    special = r"[^A-Za-z0-9 /.,()_-]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])"
    return '"' + re.sub(special, lambda match: f"#{ord(match[0])};", printable(text)) + '"'
