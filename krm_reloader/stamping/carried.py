"""The annotation that carries a ConfigMap's Flux variables to a pod template.

Flux fills in the ConfigMap and the annotation in one apply, so a new value restarts the pods with
no new stamp. Users commit the annotation, so its text may never change: see docs/stamp-format.md.
"""

from collections.abc import Iterable
from typing import NamedTuple

VARIABLES = "krm-reloader.dev/variables"

# With this line first, the annotation is a literal block, which no value can end or retype.
_FIRST_LINE = "variables:"
# kustomize trims a patch, which would cut the blanks off a value in the last line.
_LAST_LINE = "end"


class CarriedVariable(NamedTuple):
    """An expression such as `${LEVEL:=info}`, and what Flux makes of it with the values in Git."""

    expression: str
    value: str
    # Whether an object that Git does not hold gives one of its variables, or could.
    is_outside_git: bool


class CarriedKey(NamedTuple):
    """A ConfigMap's key. `text` is hashed: the text in Git, with other variables filled in."""

    text: str
    variables: tuple[CarriedVariable, ...]
    # Whether Git holds the value of each of those other variables.
    is_complete: bool


def write_annotation(expressions: Iterable[str]) -> str:
    r"""Return the annotation's value.

    >>> write_annotation(["${B}", "${A:=1}", "${B}"])
    'variables:\n${A:=1}\n${B}\nend'
    """
    return "\n".join([_FIRST_LINE, *sorted(set(expressions)), _LAST_LINE])


def join_annotations(values: Iterable[str]) -> str:
    """Return one annotation with the expressions of all."""
    return write_annotation(line for value in values for line in value.splitlines()[1:-1])
