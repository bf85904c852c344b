"""Check where a chart is, and say why a chart cannot be had."""

import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

from krm_reloader.regex import regex
from krm_reloader.render.model import RemoteChart, Unavailable
from krm_reloader.results import Result

Cause = Literal[
    "address",
    "not cached",
    "host not allowed",
    "no such version",
    "login refused",
    "unreachable",
    "timeout",
    "damaged",
    "failed",
]

# Strict, so that Helm cannot find another host in an address than we do.
_ADDRESS = regex(
    r"(?P<scheme>https?|oci)://(?P<login>[^\s/?#\\@]*@)?"
    r"(?P<host>(?:[a-z0-9_.-]+|\[[0-9a-f:]+\])(?::\d+)?)"
    r"(?P<path>/[^\s?#\\]*)?(?P<query>\?[^\s#\\]*)?",
    re.ASCII | re.IGNORECASE,
)


class Address(NamedTuple):
    """A URL. `host` includes any port. Only `with_login` shows a login or a query."""

    scheme: str
    host: str
    path: str
    login: str = ""
    query: str = ""

    def __str__(self) -> str:
        return f"{self.scheme}://{self.host}{self.path}"

    def with_login(self) -> str:
        """Spell the whole URL, for Helm alone."""
        return f"{self.scheme}://{self.login}{self.host}{self.path}{self.query}"

    def is_on(self, hosts: Iterable[str]) -> bool:
        """Say whether one of the hosts is this address's. A host with no port means any port.

        >>> address = parse_address("https://charts.example.com:8443/stable")
        >>> address.is_on(["Charts.example.com"]), address.is_on(["example.com"])
        (True, False)
        """
        return not {self.host, re.sub(r":\d+\Z", "", self.host)}.isdisjoint(map(str.lower, hosts))


class ChartUnavailable(Unavailable):
    """A chart cannot be had. `host` is the server concerned, if there is one."""

    cause: Cause
    problem: str
    host: str


def parse_address(url: str) -> Address | None:
    """Split a URL. As in Argo CD, a URL with no scheme is an OCI registry's.

    >>> str(parse_address("me:secret@Registry.example.com/charts/")), parse_address("s3://charts")
    ('oci://registry.example.com/charts', None)
    """
    found = _ADDRESS.fullmatch(url if "://" in url else f"oci://{url}")
    if not found or not url.isprintable():
        return None
    scheme, login, host, path, query = found.groups("")
    return Address(scheme.lower(), host.lower(), path.rstrip("/"), login, query)


def is_host(text: str) -> bool:
    """Say whether a text is a host, with or without a port.

    >>> [is_host(text) for text in ("example.com:5000", "https://example.com", "*.example.com", "")]
    [True, False, False, False]
    """
    address = parse_address(text)
    return address is not None and address.host == text.lower()


def describe(remote: RemoteChart) -> str:
    """Name a chart in a message.

    >>> describe(RemoteChart("https://me:secret@example.com/", "web", "1.x"))
    'the chart https://example.com/web 1.x'
    """
    repository = parse_address(remote.repository)
    name = f"{repository}/{remote.name}" if repository else f'"{remote.name}"'
    return f"the chart {name} {remote.digest[:19] or remote.version}".rstrip()


def chart_unavailable(
    remote: RemoteChart, cause: Cause, problem: str, host: str = ""
) -> ChartUnavailable:
    """Make the error. `problem` follows the chart's name, and ends with the cure."""
    result = Result("error", f"{describe(remote)} {problem}").with_code("app-unavailable")
    error = ChartUnavailable(result)
    error.cause, error.problem, error.host = cause, problem, host
    return error
