"""Tell whether a chart's `values.schema.json` lets an annotation be added to a value.

One forbidden marker would fail the render of all the markers. This is only a forecast: what the
forecast does not understand is allowed, and Helm has the last word.
"""

from typing import Any

from krm_reloader.yamltext.nodes import value_at


def allows(schema: Any, route: tuple[str, ...], json_type: str) -> bool:
    """Say whether the value at `route` may have this type.

    >>> closed = {"properties": {"podAnnotations": {}}, "additionalProperties": False}
    >>> allows(closed, ("podAnnotations",), "object"), allows(closed, ("annotations",), "object")
    (True, False)
    """
    known: dict[tuple[int, int], bool] = {}

    def check(node: Any, depth: int) -> bool:
        if not isinstance(node, dict):
            return node is not False
        if (id(node), depth) not in known:
            # A schema that refers to itself finds this first answer, and stops there.
            known[id(node), depth] = True
            known[id(node), depth] = check_keywords(node, depth) and check_branches(node, depth)
        return known[id(node), depth]

    def check_keywords(node: dict[str, Any], depth: int) -> bool:
        needed = json_type if depth == len(route) else "object"
        types = node.get("type", needed)
        if needed not in (types if isinstance(types, list) else [types]):
            return False
        named = value_at(node, ("properties", route[depth])) if depth < len(route) else None
        if named is not None:
            return check(named, depth + 1)
        others = True if node.get("patternProperties") else node.get("additionalProperties")
        return others is not False if depth == len(route) else check(others, depth + 1)

    def check_branches(node: dict[str, Any], depth: int) -> bool:
        reference = str(node.get("$ref", ""))
        steps = tuple(reference.split("/")[1:])
        referred = value_at(schema, steps) if reference.startswith("#") else None
        required = [referred, *_list_branches(node, "allOf")]
        choices = filter(None, [_list_branches(node, "anyOf"), _list_branches(node, "oneOf")])
        return all(check(branch, depth) for branch in required) and all(
            any(check(branch, depth) for branch in choice) for choice in choices
        )

    try:
        return check(schema, 0)
    except RecursionError:
        return True


def _list_branches(node: dict[str, Any], keyword: str) -> list[Any]:
    branches = node.get(keyword)
    return branches if isinstance(branches, list) else []
