"""The three answers of `explain`."""

from enum import StrEnum


class Verdict(StrEnum):
    """Whether the controller can be removed."""

    NO = "no"
    UNKNOWN = "unknown"
    YES = "yes"
