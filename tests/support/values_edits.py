"""The property of the editor of a chart's values, for a seeded test and for the fuzzer."""

import random

from krm_reloader.repo.locations.chart_values.text import (
    PathStamps,
    UneditableError,
    parse_roots,
    set_stamps,
)
from krm_reloader.yamltext.nodes import TextError, value_at, with_value
from krm_reloader.yamltext.scalars import typed
from tests.support.styles import collections

STAMPS = {"configmap.krm-reloader.dev/app": "0a" * 20, "secret.krm-reloader.dev/db": "1" * 40}


def check_values_edit(text):
    """Stamps change nothing else and come out to the same bytes. Returns False for a refusal."""
    try:
        *others, root = parse_roots(text) or [{}]
    except TextError:
        return False
    if not isinstance(root, dict) or "krm-reloader" in text or text.count("*") > 8:
        return False
    mappings = [(at, node) for at, node in collections(root) if isinstance(node, dict)]
    if any(type(key) is not str for _, node in mappings for key in node):
        return False
    rng = random.Random(text)
    at, node = rng.choice([m for m in mappings if all(isinstance(step, str) for step in m[0])])
    tails = [("podAnnotations",), ("pod", "annotations"), *((key,) for key in node)]
    route = (*at, *rng.choice(tails))
    try:
        stamped = set_stamps(text, {route: PathStamps(STAMPS)})
    except UneditableError:
        return False
    expected = with_value(root, route, {**(value_at(root, route) or {}), **STAMPS})
    assert typed(parse_roots(stamped)) == typed([*others, expected]), (text, stamped)
    assert set_stamps(stamped, {}) == text
    return True
