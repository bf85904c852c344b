"""Render one Jinja-syntax template from plain data. This runs in the worker."""

import json
import re
from collections.abc import Iterator
from typing import Any

from minijinja import Environment, TemplateError

from krm_reloader.configfiles.formats.base import MAX_BYTES, TOO_LARGE, FileError
from krm_reloader.configfiles.undefined import undefined_names
from krm_reloader.manifests.fields import Data
from krm_reloader.regex import regex
from krm_reloader.results import field_path
from krm_reloader.yamltext.nodes import Route

_FUEL = 2_000_000
_NO_FILES = (
    "cannot include or import other files; to combine templates, list several ConfigMaps in the "
    '"templates" field of the configFiles rule'
)
_MESSAGES = {
    "OutOfFuel": (
        f"exceeds the limit of {_FUEL:,} steps; use shorter loops, and build shorter values"
    ),
    "TemplateNotFound": _NO_FILES,
    "BadInclude": _NO_FILES,
}
_BREAKS = regex("[\n\r\x85\u2028\u2029]")


def render(template: str, context: Data, one_line: bool) -> str:
    """Return the text. With `one_line`, a value cannot add lines unless it is marked safe."""
    risky = next(_with_breaks(context, ()), None) if one_line else None

    def printed(value: Any) -> Any:
        if risky and type(value) is str and _BREAKS.search(value):
            raise FileError(
                f"prints a multi-line value (possibly {field_path(risky)}), and the extra lines "
                "could add parameters to the file; quote the value with | tojson, or add | safe to "
                "print the lines unchanged"
            )
        if value is None or isinstance(value, bool):
            return "" if value is None else str(value).lower()
        if isinstance(value, list | dict):
            return json.dumps(value, ensure_ascii=False, default=str)
        return NotImplemented

    environment = Environment(
        fuel=_FUEL, undefined_behavior="strict", keep_trailing_newline=True, finalizer=printed
    )
    environment.remove_global("debug")
    # Pass the context as literals, since Python objects would expose their methods.
    given = "".join(f"{{% set {name} = {_literal(value)} %}}" for name, value in context.items())
    try:
        text = environment.render_str(given + template)
    except TemplateError as error:
        raise FileError(_described(error, context), error.line or 0) from None
    if name := next(undefined_names(template, context, _FUEL), None):
        what = f"`{name}` is undefined"
        raise FileError(f"{what}; {_names_near(what, context)}")
    if len(text.encode()) > MAX_BYTES:
        raise FileError(f"renders a file that {TOO_LARGE}")
    return text


def _literal(value: Any) -> str:
    if isinstance(value, dict):
        # Sorted, since kustomize sorts the config's keys and kpt does not.
        entries = (f"{_literal(key)}: {_literal(value[key])}" for key in sorted(value))
        return f"{{ {', '.join(entries)} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    return "none" if value is None else json.dumps(value, default=str)


def _with_breaks(value: Any, route: Route) -> Iterator[Route]:
    if isinstance(value, dict | list):
        entries = value.items() if isinstance(value, dict) else enumerate(value)
        for key, item in entries:
            yield from _with_breaks(key, route)
            yield from _with_breaks(item, (*route, key))
    elif isinstance(value, str) and _BREAKS.search(value):
        yield route


def _described(error: TemplateError, context: Data) -> str:
    if error.kind in _MESSAGES:
        return _MESSAGES[error.kind]
    what = error.detail or re.sub("(?<=.)([A-Z])", r" \1", error.kind or "fails").lower()
    if error.kind == "SyntaxError":
        return f"{what}; fix the syntax, or put literal text in {{% raw %}}"
    if error.kind != "UndefinedError":
        return f"{what}; fix the template"
    return f"{what}; {_names_near(what, context)}"


def _names_near(what: str, context: Data) -> str:
    """List the names that exist beside an undefined one."""
    named = re.match(r"`([\w.]+)", what)
    steps = named[1].split(".") if named else [""]
    if steps[0] in ("workload", "containers") and steps[0] not in context:
        return "no workload in the input uses this ConfigMap; add the workload that uses it"
    node: Any = {"values": {}, "workload": {}, "containers": {}} | context
    known: list[str] = []
    while steps and isinstance(node.get(steps[0]), dict):
        known.append(steps.pop(0))
        node = node[known[-1]]
    listed = ", ".join(sorted(node)[:20]) or "nothing"
    return (
        f"the names available in {'.'.join(known) or 'a template'} are: {listed}; define the "
        "missing value, or add | default(...)"
    )
