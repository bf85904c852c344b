"""Read quantities such as `0.5` and `1024Mi`, and spell them as the API server stores them."""

import math
import re
from fractions import Fraction
from functools import lru_cache

from krm_reloader.regex import regex

_BINARY = ("", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei")
_DECIMAL = ("m", "", "k", "M", "G", "T", "P", "E")
_FACTORS = {
    **{suffix: Fraction(1024) ** power for power, suffix in enumerate(_BINARY)},
    **{suffix: Fraction(1000) ** power for power, suffix in enumerate(("n", "u", *_DECIMAL), -3)},
}
_QUANTITY = regex(
    r"([-+]?(?:\d{1,30}(?:\.\d{0,30})?|\.\d{1,30}))(?:[eE]([-+]?\d{1,2})|([KMGTPE]i|[numkMGTPE]?))",
    re.ASCII,
)


class Quantity(str):
    """The stored spelling. `1Gi` and `1073741824` are two spellings of one `amount`."""

    amount: Fraction


@lru_cache(maxsize=4096)
def quantity(text: str) -> str:
    """Return a `Quantity`, or `text` itself if it is none."""
    match = _QUANTITY.fullmatch(text.strip())
    if not match:
        return text
    number, exponent, suffix = match.groups()
    factor = Fraction(10) ** int(exponent) if exponent else _FACTORS[suffix]
    # The server rounds up to a thousandth.
    thousandths = math.ceil(Fraction(number) * factor * 1000)
    if not thousandths:
        spelling = "0"
    elif suffix and suffix in _BINARY and thousandths % 1_024_000 == 0:
        spelling = _reduced(thousandths // 1000, 1024, _BINARY)
    else:
        spelling = _reduced(thousandths, 1000, _DECIMAL)
    found = Quantity(spelling)
    found.amount = Fraction(thousandths, 1000)
    return found


def _reduced(number: int, base: int, suffixes: tuple[str, ...]) -> str:
    power = 0
    while number % base == 0 and power < len(suffixes) - 1:
        number, power = number // base, power + 1
    return f"{number}{suffixes[power]}"


def same_amount(one: object, other: object) -> bool:
    """Say whether both are quantities, and equal."""
    return isinstance(one, Quantity) and isinstance(other, Quantity) and one.amount == other.amount


def is_less(one: object, other: object) -> bool:
    """Say whether both are quantities, and the first is the smaller."""
    return isinstance(one, Quantity) and isinstance(other, Quantity) and one.amount < other.amount
