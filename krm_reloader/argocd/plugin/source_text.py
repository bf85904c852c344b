"""Write a source's block as the text of the parameter `source`."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from krm_reloader.manifests.reading import Manifest
from krm_reloader.manifests.resource import Resource
from krm_reloader.regex import regex
from krm_reloader.results import ReloaderError
from krm_reloader.yamltext.nodes import Route, strings_in, value_at
from krm_reloader.yamltext.render import dump

_ACTION = regex(r"\{\{.*?\}\}", re.DOTALL)
_DEPENDS_ON_LAYOUT = regex(
    r"\{\{-|-\}\}|\n|\\n|\b(?:n?indent|toYaml|toPrettyJson|mustToPrettyJson)\b"
)
_PLACEHOLDER = "krm-reloader-template-"


def is_safe_to_embed(value: Any, generators: Any = None) -> bool:
    """Say whether an ApplicationSet's templates in a block mean the same inside one text of YAML.

    >>> is_safe_to_embed({"values": "a: {{ .a }}"}), is_safe_to_embed(["{{ toYaml .a }}"])
    (True, False)
    >>> is_safe_to_embed({"values": "{{ .a }}"}, [{"list": {"elements": [{"a": "b: 1\\nc: 2"}]}}])
    False
    """
    actions = [action for text in strings_in(value) for action in _ACTION.findall(text)]
    words = {word for action in actions for word in re.findall(r"[\w-]+", action)}
    is_long = not words.isdisjoint(_keys_of_several_lines(generators))
    return not is_long and not any(map(_DEPENDS_ON_LAYOUT.search, actions))


def _keys_of_several_lines(node: Any) -> Iterator[Any]:
    if isinstance(node, dict):
        yield from (key for key, value in node.items() if isinstance(value, str) and "\n" in value)
        node = list(node.values())
    if isinstance(node, list):
        for item in node:
            yield from _keys_of_several_lines(item)


def block_as_yaml(resource: Resource, route: Route, name: str, *, is_template: bool) -> str:
    """Return the block `name` of the source at `route`, with its key."""
    data = {name: value_at(resource.data, (*route, name))}
    if is_template and any(map(_ACTION.search, strings_in(data))):
        return _with_literal_templates(data)
    written = _as_written(resource, (*route, name))
    # The lines may lean on an anchor or a bracket outside them.
    with suppress(ReloaderError):
        if [document.root for document in Manifest(written, "").documents] == [data]:
            return written
    return dump(data)


def _as_written(resource: Resource, route: Route) -> str:
    """Return the lines of a key and its value, comments included, moved to the left margin."""
    if resource.place is None:
        return ""
    text = resource.place.source.text
    start = resource.place.document.locate(resource.place.route + route)
    column = start - text.rfind("\n", 0, start) - 1
    passed_over = rf"(?:[ \r]*\n| {{0,{column}}}#.*\n)*"
    lines = re.compile(rf".*\n(?:{passed_over} {{{column + 1}}}.*\n)*").match(text, start)
    # A comment may stand further left than the key.
    return re.sub(rf"(?m)^ {{0,{column}}}", "", lines[0].replace("\r\n", "\n")) if lines else ""


def _with_literal_templates(data: Any) -> str:
    """Put each templated string in a `|` scalar, where whatever it expands to needs no quoting."""
    templates: list[str] = []

    def marked(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: marked(inner) for key, inner in value.items()}
        if isinstance(value, list):
            return list(map(marked, value))
        if not isinstance(value, str) or not _ACTION.search(value):
            return value
        templates.append(value)
        return f"{_PLACEHOLDER}{len(templates) - 1}"

    def literal(line: re.Match[str]) -> str:
        lead, key, template = line[1], line[2], templates[int(line[3])]
        # The scalar stands two columns right of its key, or of its dash.
        pad = " " * (len(lead) + 2 * bool(key))
        ending = "+" if template.endswith("\n\n") else "" if template.endswith("\n") else "-"
        indentation = "2" if template.lstrip("\n").startswith(" ") else ""
        body = "\n".join(pad + text for text in template.removesuffix("\n").split("\n"))
        return f"{lead}{key}|{indentation}{ending}\n{body}"

    return re.sub(rf"(?m)^( *(?:- )*)(.*){_PLACEHOLDER}(\d+)$", literal, dump(marked(data)))
