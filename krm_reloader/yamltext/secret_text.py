"""Scalars that hold text from a Secret, and that never show it.

Such a scalar is a `str` whose own characters are harmless, such as `web:${password}`. So printing,
formatting, joining or serializing it shows nothing of the Secret. Only `reveal` and `encode` give
the real text, for what is hashed, built or written to the user's files.
"""

from collections.abc import Callable
from typing import Any, ClassVar

from krm_reloader.yamltext.nodes import Bare

# Shown for a value whose harmless form is not known.
HIDDEN = "(from a Secret)"


class StandIn(str):
    """The harmless text that takes the place of a Secret's text in a second build."""

    __slots__ = ()


def _ask_real(name: str) -> Any:
    return lambda self, *arguments: getattr(self.real, name)(*map(reveal, arguments))


def _derive_method(name: str) -> Any:
    return lambda *values: derive(lambda text, *rest: getattr(text, name)(*rest), *values)


class SecretText(str):
    """Compares, hashes and sorts as `real` does. Its methods that return text return such text."""

    real: str
    # Most runs never make such a scalar, and so need not search their objects for any.
    is_in_use: ClassVar[bool] = False

    __eq__, __ne__, __hash__, __lt__, __le__, __gt__, __ge__ = map(
        _ask_real, ("__eq__", "__ne__", "__hash__", "__lt__", "__le__", "__gt__", "__ge__")
    )
    __contains__, startswith, endswith, encode = map(
        _ask_real, ("__contains__", "startswith", "endswith", "encode")
    )
    __add__, __getitem__, lower, upper, strip, lstrip, rstrip = map(
        _derive_method, ("__add__", "__getitem__", "lower", "upper", "strip", "lstrip", "rstrip")
    )
    removeprefix, removesuffix, split, partition, rpartition = map(
        _derive_method, ("removeprefix", "removesuffix", "split", "partition", "rpartition")
    )

    def __radd__(self, other: str) -> Any:
        return derive(str.__add__, other, self)

    def __bool__(self) -> bool:
        return bool(self.real)

    def __str__(self) -> str:
        return self


class _BareSecretText(SecretText, Bare):
    """Python asks the right side of `==` first only if its class derives from the left side's."""


def hide(real: str, shown: str) -> SecretText:
    """Return a scalar that shows `shown` and stands for `real`, whatever those two are."""
    text = (_BareSecretText if isinstance(real, Bare) else SecretText)(str.__str__(shown))
    text.real, SecretText.is_in_use = real, True
    return text


def conceal(real: Any, shown: Any, may_show: Callable[[str], object] = bool) -> Any:
    """Return `real`, with a `SecretText` wherever it differs from `shown`.

    `shown` must have been made without the Secret, so that whatever the two share is harmless.
    A text of `shown` that `may_show` refuses is replaced by `HIDDEN`.

    >>> data = conceal({"image": "web:hunter2", "name": "c"}, {"image": "web:${pw}", "name": "c"})
    >>> data, data["image"] == "web:hunter2", reveal(data)["image"]
    ({'image': 'web:${pw}', 'name': 'c'}, True, 'web:hunter2')
    """
    if real == shown or isinstance(real, SecretText):
        return real
    if isinstance(real, str):
        return hide(real, shown if isinstance(shown, str) and may_show(shown) else HIDDEN)
    if isinstance(real, dict):
        shown = shown if isinstance(shown, dict) else {}
        unmatched = (key for key in shown if key not in real)
        pairs = ((key, key if key in shown else next(unmatched, None)) for key in real)
        return {
            conceal(key, twin, may_show): conceal(real[key], shown.get(twin), may_show)
            for key, twin in pairs
        }
    if isinstance(real, list) or type(real) is tuple:
        twins = shown if isinstance(shown, list | tuple) else ()
        if len(twins) != len(real):
            twins = [item if item in twins else None for item in real]
        items = [conceal(item, twin, may_show) for item, twin in zip(real, twins, strict=True)]
        return items if isinstance(real, list) else tuple(items)
    return real


def reveal(value: Any) -> Any:
    """Return a value with the real text at any depth: the value itself if it has no Secret's."""
    return _replace(value, lambda text: text.real) if SecretText.is_in_use else value


def has_secret(value: Any) -> bool:
    """Say whether a value holds a `SecretText` at any depth."""
    return reveal(value) is not value


def withhold(value: Any, reword: Callable[[str], str] = str) -> Any:
    """Return a value with a `StandIn` for each `SecretText`: the value itself if it has none."""
    return _replace(value, lambda text: StandIn(reword(str.__str__(text))))


def derive(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a function that makes text from text. Conceal the result if an argument is concealed.

    >>> name = derive("{}/{}".format, "shop", hide("hunter2", "${pw}"))
    >>> name, name == "shop/hunter2"
    ('shop/${pw}', True)
    """
    real = reveal(arguments)
    if real is arguments:
        return function(*arguments)
    try:
        shown = function(*withhold(arguments))
    except (LookupError, ValueError):
        shown = None
    return conceal(function(*real), shown)


def _replace(value: Any, replace: Callable[[SecretText], Any]) -> Any:
    if isinstance(value, str):
        return replace(value) if isinstance(value, SecretText) else value
    if isinstance(value, dict):
        old = [*value, *value.values()]
        new = _replace(old, replace)
        return value if new is old else dict(zip(new[: len(value)], new[len(value) :], strict=True))
    if isinstance(value, list) or type(value) is tuple:
        new = [_replace(item, replace) for item in value]
        if any(one is not other for one, other in zip(new, value, strict=True)):
            return new if isinstance(value, list) else tuple(new)
    return value
