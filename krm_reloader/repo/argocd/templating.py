"""Fill the strings of an ApplicationSet's template, in either of its two syntaxes."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from krm_reloader.manifests.fields import Data
from krm_reloader.processes import DEFAULT_TIMEOUT
from krm_reloader.regex import regex
from krm_reloader.render.cache import BuildCache
from krm_reloader.repo.apps import go_templates
from krm_reloader.yamltext.nodes import strings_in

_OPEN = "{{"
_TAG = regex(r"\{\{(.*?)\}\}", re.DOTALL)


class Syntax(NamedTuple):
    """Go templates, where `strict` makes an absent key an error, or else plain `{{key}}` tags."""

    go: bool
    strict: bool = False
    timeout: float = DEFAULT_TIMEOUT
    cache: BuildCache | None = None

    def fill(self, jobs: Sequence[tuple[Any, Data]]) -> list[Any]:
        """Fill every key and string of each job's tree with that job's parameters.

        >>> Syntax(go=False).fill([({"{{a}}": ["{{ a }}-{{b}}"]}, {"a": "x"})])
        [{'x': ['x-{{b}}']}]
        """
        # With no parameters, Argo CD leaves a template as it is written.
        batch = [
            (list(dict.fromkeys(_list_templates(tree))) if parameters else [], parameters)
            for tree, parameters in jobs
        ]
        if self.go:
            results = go_templates.execute(
                batch, strict=self.strict, timeout=self.timeout, cache=self.cache
            )
        else:
            results = [[_fill_tags(text, values) for text in texts] for texts, values in batch]
        return [
            _replace_strings(tree, dict(zip(texts, filled, strict=True))) if parameters else tree
            for (tree, parameters), (texts, _), filled in zip(jobs, batch, results, strict=True)
        ]


def _fill_tags(text: str, parameters: Data) -> str:
    def value(tag: re.Match[str]) -> str:
        found = parameters.get(tag[1].strip())
        return found if isinstance(found, str) else tag[0]

    return _TAG.sub(value, text)


def _list_templates(tree: Any) -> Iterator[str]:
    return (text for text in strings_in(tree) if _OPEN in text)


def _replace_strings(tree: Any, filled: dict[str, str]) -> Any:
    if isinstance(tree, dict):
        # Argo CD drops a null while it copies a template, even under `valuesObject`.
        return {
            filled.get(key, key): _replace_strings(value, filled)
            for key, value in tree.items()
            if value is not None
        }
    if isinstance(tree, list):
        return [_replace_strings(item, filled) for item in tree]
    return filled.get(tree, tree)
