"""Regular expressions that are compiled on first use. A run needs few of our patterns."""

import re
from typing import Any, AnyStr, cast


class _LazyPattern:
    def __init__(self, text: Any, flags: int) -> None:
        self._arguments = text, flags

    def __getattr__(self, name: str) -> Any:
        value = vars(self)[name] = getattr(re.compile(*self._arguments), name)
        return value


def regex(text: AnyStr, flags: int = 0) -> re.Pattern[AnyStr]:
    """Return a stand-in for `re.compile(text, flags)`, for a constant of a module.

    >>> regex(r"a+").findall("aa b a")
    ['aa', 'a']
    """
    return cast("re.Pattern[AnyStr]", _LazyPattern(text, flags))
