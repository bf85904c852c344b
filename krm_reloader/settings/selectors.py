"""Kubernetes label selectors, with Reloader's older `key:value` and `key=*`."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from krm_reloader.manifests import fields
from krm_reloader.manifests.fields import Data, FieldError
from krm_reloader.results import suggestion
from krm_reloader.yamltext.nodes import Route

_NAME = r"[A-Za-z0-9](?:[\w.-]{0,61}[A-Za-z0-9])?"
_KEY = rf"(?:[a-z0-9](?:[a-z0-9.-]{{0,251}}[a-z0-9])?/)?{_NAME}"
_VALUE = rf"\s*+(?:{_NAME})?\s*+"
_FORMS = (
    (rf"!\s*({_KEY})()", "absent"),
    (rf"({_KEY})()(?:\s*[:=]\s*\*)?", "exists"),
    (rf"({_KEY})\s*(?:==?|:)({_VALUE})", "in"),
    (rf"({_KEY})\s*!=({_VALUE})", "notin"),
    (rf"({_KEY})\s+in\s*\(({_VALUE}(?:,{_VALUE})*)\)", "in"),
    (rf"({_KEY})\s+notin\s*\(({_VALUE}(?:,{_VALUE})*)\)", "notin"),
    (rf"({_KEY})\s*>\s*([0-9]{{1,18}})", ">"),
    (rf"({_KEY})\s*<\s*([0-9]{{1,18}})", "<"),
)
# The operators of `matchExpressions`, as a `Term` spells them.
OPERATORS = {"In": "in", "NotIn": "notin", "Exists": "exists", "DoesNotExist": "absent"}


class Term(NamedTuple):
    """One requirement of a selector."""

    key: str
    operator: str
    values: tuple[str, ...]

    def matches(self, labels: Mapping[str, Any]) -> bool:
        """Say whether `labels` meet it."""
        if self.key not in labels:
            return self.operator in ("absent", "notin")
        value = str(labels[self.key] or "")
        if self.operator in "<>":
            if not re.fullmatch("[-+]?[0-9]{1,18}", value):
                return False
            difference = int(value) - int(self.values[0])
            return difference > 0 if self.operator == ">" else difference < 0
        return self.operator in ("exists", "in" if value in self.values else "notin")


Selector = tuple[Term, ...]


def selects(selector: Iterable[Term], labels: Mapping[str, Any]) -> bool:
    """Say whether the labels meet every term."""
    return all(term.matches(labels) for term in selector)


def parse_selector(text: str) -> Selector:
    """Raise ValueError, with the cure, if `text` is not a selector."""
    if not text.strip():
        return ()
    return tuple(_term(part.strip()) for part in re.split(r",(?![^()]*\))", text))


def read_selector(parent: Data, at: Route) -> Selector:
    """Read the `matchLabels` and `matchExpressions` in the `selector` of the mapping at `at`.

    >>> read_selector({"selector": {"matchLabels": {"env": "prod"}}}, ())
    (Term(key='env', operator='in', values=('prod',)),)
    """
    selector, at = fields.mapping(parent, "selector", at), (*at, "selector")
    labels = fields.mapping(selector, "matchLabels", at)
    terms = [Term(key, "in", (fields.text(labels, key, (*at, "matchLabels")),)) for key in labels]
    for route, expression in fields.mappings(selector, "matchExpressions", at):
        operator = fields.text(expression, "operator", route)
        if operator not in OPERATORS:
            message = f"is unknown; {suggestion(operator, OPERATORS)}"
            raise FieldError((*route, "operator"), message)
        values = tuple(map(str, fields.sequence(expression, "values", route)))
        terms.append(Term(fields.text(expression, "key", route), OPERATORS[operator], values))
    return tuple(terms)


def _term(text: str) -> Term:
    for pattern, operator in _FORMS:
        if match := re.fullmatch(pattern, text, re.ASCII):
            return Term(match[1], operator, tuple(part.strip() for part in match[2].split(",")))
    raise ValueError(
        f'"{text}" is not a valid label selector; write key, !key, key=value, key!=value, key in '
        "(a,b) or key notin (a,b), and separate several of these with commas"
    )
