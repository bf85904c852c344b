"""Run the Go templates of an ApplicationSet or a ResourceSet in Helm, which has the same engine.

Each template becomes a file of a temporary chart, and gets only its parameters as the dot. So it
has no `.Files`, and Helm has no function that reads the environment. Where Helm and Argo CD set the
engine up differently, words in the template's actions are replaced first.

`normalize`, `slugify` and `missingkey=error` work as in Argo CD. These differences remain:

- `slugify` takes its length and its boolean argument only as literals.
- With `missingkey=error`, a method cannot take arguments.
- `fromYaml` does not fail on invalid YAML.
- In a matrix's second generator, one entry of `values` may use the parameters of both generators,
  which Argo CD does not allow.
"""

import json
import re
from base64 import b64decode
from collections.abc import Sequence
from functools import partial
from typing import Any

from krm_reloader.manifests.fields import Data
from krm_reloader.processes import DEFAULT_TIMEOUT
from krm_reloader.regex import regex
from krm_reloader.render.cache import BuildCache
from krm_reloader.render.programs import ProgramError, scratch
from krm_reloader.yamltext.nodes import Bare
from krm_reloader.yamltext.scalars import FALSE_WORDS, TRUE_WORDS, typed

LITERAL = r"""/\*.*?\*/|"(?>(?:[^"\\]|\\.)*)"|`[^`]*`|'(?>(?:[^'\\]|\\.)*)'"""
_ACTION = regex(rf"\{{\{{(?>(?:{LITERAL}|[^}}])*)\}}\}}", re.DOTALL)
_LABELS = r"metadata\.(?:labels|annotations)\s"
# A list generator's values may be nested, so only an index with one key counts.
_ONE_VALUE = r"values\s+[^\s|)}]+\s*(?:[|)]|-?\}\})"
_WORD = regex(
    rf"""{LITERAL}
    | (?<![\w.$)]) (?:
        (?P<fields> (?:\$\w*)? (?:\.[^\W\d]\w*)+ )
      | (?P<string_index> index (?=\s+\$?\.(?:{_LABELS}|{_ONE_VALUE})) )
      | (?P<slugify> slugify\b (?:\s+(?P<length>\d+))? (?:\s+(?P<whole_words>true|false)\b)? )
      | (?P<function> \w+ )
    )""",
    re.DOTALL | re.VERBOSE,
)
_HELM_ONLY = frozenset(["getHostByName", "include", "lookup", "required", "tpl"])

_CHART = "apiVersion: v2\nname: set\nversion: 0.0.0\n"
_MAIN = """
{{- $results := list }}
{{- range (fromJson .Values.jobs).jobs }}
  {{- $parameters := .parameters }}
  {{- $texts := list }}
  {{- range .files }}{{ $texts = append $texts (include . $parameters) }}{{ end }}
  {{- $results = append $results $texts }}
{{- end }}
results: {{ toJson $results | b64enc }}
"""
_FUNCTIONS = """
{{- define "normalize" }}
  {{- regexReplaceAll "[^-a-z0-9.]" (lower .) "-" | trunc 253 | trimAll "-." }}
{{- end }}
{{- define "slug" }}
  {{- $slug := include "normalize" .name }}
  {{- if not .wholeWords }}{{ $slug = trunc .length $slug }}{{ end }}
  {{- $slug = regexReplaceAll "[-.]+" $slug "-" | trimAll "-" }}
  {{- if and .length (gt (len $slug) .length) }}
    {{- $slug = regexReplaceAll "-[^-]*$" (trunc (add1 .length | int) $slug) "" | trunc .length }}
  {{- end }}
  {{- $slug }}
{{- end }}
{{- define "hasKeys" }}
  {{- $value := first . }}
  {{- range rest . }}
    {{- if kindIs "map" $value }}
      {{- if not (hasKey $value .) }}
        {{- fail (printf ".%s is absent, with missingkey=error" (rest $ | join ".")) }}
      {{- end }}
      {{- $value = get $value . }}
    {{- end }}
  {{- end }}true
{{- end }}
"""


class GoTemplateError(Exception):
    """A template does not parse, or fails on its parameters.

    `cause` has Go's own words. Unlike the whole message, it quotes no line of the template.
    """

    def __init__(self, cause: str, line: str = "") -> None:
        super().__init__(f"{cause}, in `{line}`" if line else cause)
        self.cause = cause


def as_json(value: Any) -> Any:
    """Type parsed YAML as a Go program does, which reads YAML 1.1's booleans.

    >>> as_json({"a": [Bare("on"), Bare("010"), "on"]})
    {'a': [True, 8, 'on']}
    """
    if isinstance(value, dict):
        return {str(key): as_json(item) for key, item in value.items()}
    if isinstance(value, list):
        return [as_json(item) for item in value]
    if isinstance(value, Bare) and value in TRUE_WORDS | FALSE_WORDS:
        return value in TRUE_WORDS
    return typed(value)


def execute(
    jobs: Sequence[tuple[Sequence[str], Data]],
    *,
    strict: bool,
    timeout: float = DEFAULT_TIMEOUT,
    cache: BuildCache | None = None,
) -> list[list[str]]:
    """Fill each job's templates with its parameters, all in one run of Helm.

    `strict` is Go's option `missingkey=error`.
    """
    request = ("go templates", json.dumps(jobs), strict)
    return (cache or BuildCache()).remember(
        request, partial(_run, jobs, strict, timeout), "helm", timeout
    )


def _run(
    jobs: Sequence[tuple[Sequence[str], Data]], strict: bool, timeout: float
) -> list[list[str]]:
    templates = dict.fromkeys(text for texts, _ in jobs for text in texts)
    if not templates:
        return [[] for _ in jobs]
    files = {text: f"set/templates/_{index}" for index, text in enumerate(templates)}
    request = [
        {"files": [files[text] for text in texts], "parameters": parameters}
        for texts, parameters in jobs
    ]
    contents = {
        "jobs.json": json.dumps({"jobs": request}),
        "set/Chart.yaml": _CHART,
        "set/templates/results.yaml": _MAIN,
        "set/templates/_functions": _FUNCTIONS,
        **{file: reword_for_helm(text, strict=strict) for text, file in files.items()},
    }
    with scratch(timeout) as private:
        (private.folder / "set/templates").mkdir(parents=True)
        for name, content in contents.items():
            (private.folder / name).write_text(content, encoding="utf-8", newline="")
        try:
            [output] = private.run(
                private.folder, "helm template", ["--set-file=jobs=jobs.json", "./set"]
            )
        except ProgramError as error:
            lines = [result.message.removeprefix("helm: ") for result in error.results]
            raise _explain_failure("\n".join(lines), list(templates)) from None
    results: list[list[str]] = json.loads(b64decode(output.text.split()[-1]))
    return results


def reword_for_helm(template: str, *, strict: bool) -> str:
    """Reword a template so that Helm gives what Argo CD would.

    >>> reword_for_helm('.a.b {{ .a.b | normalize | printf "%s.c.d" }}', strict=False)
    '.a.b {{ (.a).b | include "normalize" | printf "%s.c.d" }}'
    """
    slug_forms: set[tuple[str, str]] = set()
    reword = partial(_reword, strict=strict, slug_forms=slug_forms)
    body = _ACTION.sub(lambda action: _WORD.sub(reword, action[0]), template)
    definitions = [
        f'{{{{ define "slugify {length} {whole_words}" }}}}'
        f'{{{{ include "slug" (dict "name" . "length" {length} "wholeWords" {whole_words}) }}}}'
        "{{ end }}"
        for length, whole_words in sorted(slug_forms)
    ]
    return "".join(definitions) + body


def _reword(word: re.Match[str], *, strict: bool, slug_forms: set[tuple[str, str]]) -> str:
    if word["fields"]:
        return _reword_fields(word["fields"], strict=strict)
    if word["string_index"]:
        # Labels and a generator's values are maps of strings, where an absent key reads as "".
        return "get"
    if word["slugify"]:
        length, whole_words = word["length"] or "50", word["whole_words"] or "true"
        slug_forms.add((length, whole_words))
        return f'include "slugify {length} {whole_words}"'
    if word["function"] in _HELM_ONLY:
        raise GoTemplateError(f'function "{word[0]}" not defined')
    return 'include "normalize"' if word["function"] == "normalize" else word[0]


def _reword_fields(chain: str, *, strict: bool) -> str:
    """Helm fixes `missingkey=zero`, where `.a` may be absent and the `a` of `.a.b` may not."""
    variable, *keys = chain.split(".")
    if strict:
        quoted = " ".join(f'"{key}"' for key in keys)
        return f'(and (include "hasKeys" (list {variable or "."} {quoted})) {chain})'
    return "(" * (len(keys) - 1) + f"{variable}." + ").".join(keys)


def _explain_failure(helm_errors: str, templates: list[str]) -> GoTemplateError:
    """Keep Go's own words, and name the template instead of our chart's file."""
    words = " ".join(helm_errors.partition("Use --debug")[0].split())
    cause = re.split(r"error at \(\S+\): | at <.*?>: ", words)[-1]
    places = re.findall(r"set/templates/_(\d+):(\d+)", words)
    if not places:
        return GoTemplateError(cause)
    index, line = map(int, places[-1])
    template_line = templates[index].split("\n")[line - 1]
    return GoTemplateError(cause, template_line.strip())
