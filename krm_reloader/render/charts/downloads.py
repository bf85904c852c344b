"""Download a chart with Helm, from an HTTP chart repository or an OCI registry.

What Helm prints is never shown, because a server's answer or a URL in it may hold a login.
"""

import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urljoin

import yaml

from krm_reloader import processes
from krm_reloader.manifests import files
from krm_reloader.render.charts.addresses import (
    Address,
    Cause,
    chart_unavailable,
    parse_address,
)
from krm_reloader.render.charts.versions import is_tag
from krm_reloader.render.model import RemoteChart
from krm_reloader.render.programs import Scratch, scratch

# The URL of each version of each chart in a repository.
Index = dict[str, dict[str, str]]

_REPOSITORY = "chart-repository"
_OR_CHECKOUT = "or use a local copy with --checkout URL=PATH"
NO_SUCH_VERSION = f"does not exist; check its name and version, {_OR_CHECKOUT}"
# What Helm prints, and what we say in its place.
_FAILURES: list[tuple[str, Cause, str]] = [
    (
        r"(?i): 40[13] |status code 40[13]|unauthorized|credential not found|"
        r"authorization failed|error getting credentials",
        "login refused",
        "requires valid credentials for {host}; run `helm {login}` first",
    ),
    (
        r": 404 |status code 404|: not found|[Cc]ould not locate a version|"
        r"unable to locate any tags|improper constraint|invalid reference",
        "no such version",
        NO_SUCH_VERSION,
    ),
    (
        r"HTTP response to HTTPS",
        "unreachable",
        (
            "is on {host}, which does not use TLS; set `insecure` on the chart's Flux source, "
            f"{_OR_CHECKOUT}"
        ),
    ),
    (
        r"x509:|tls:",
        "unreachable",
        "is on {host}, which has no TLS certificate that Helm trusts; set SSL_CERT_FILE to a file "
        "that contains the server's CA certificate",
    ),
    (
        r"dial tcp|proxyconnect|connection reset|: EOF|Client.Timeout",
        "unreachable",
        f"is on {{host}}, which cannot be reached; check the network, {_OR_CHECKOUT}",
    ),
    (
        r"(?i)media ?type|minimum number of descriptors|mismatched digest",
        "damaged",
        f"is not a valid Helm chart artifact; push it with `helm push`, {_OR_CHECKOUT}",
    ),
]


class Download(NamedTuple):
    """A chart's `.tgz`. A chart from a registry also has its `tag` and its manifest's `digest`."""

    archive: bytes
    digest: str = ""
    tag: str = ""


class Downloader(NamedTuple):
    """Runs Helm for one chart. Only with `uses_logins` does Helm see the user's own config."""

    remote: RemoteChart
    timeout: float
    uses_logins: bool

    def read_index(self, repository: Address) -> Index:
        """Download the index of an HTTP repository."""
        with self._configured_for(repository) as private:
            self._run_helm(private, repository, "repo update", _REPOSITORY)
            try:
                with _index_file(private).open("rb") as stream:
                    return _collect_urls(yaml.parse(stream, yaml.CBaseLoader))
            except (OSError, yaml.YAMLError):
                raise self._fail(repository, "", "repo update") from None

    def locate(self, repository: Address, url: str) -> Address:
        """Return the address of an index's entry, which may be relative."""
        address = None
        with suppress(ValueError):
            address = parse_address(urljoin(f"{repository}/", url))
        if address is None:
            problem = f"has no valid URL in its repository's index; fix the index, {_OR_CHECKOUT}"
            raise chart_unavailable(self.remote, "address", problem, repository.host)
        if "//" in url:
            return address
        return address._replace(login=repository.login, query=address.query or repository.query)

    def pull_from_repository(self, repository: Address, address: Address) -> Download:
        """Download the archive at `address`. The repository's login goes only to its own host."""
        # With an index of this one entry, Helm can pick no other URL than the one we checked.
        entry = {"name": "chart", "version": "1.0.0", "urls": [address.with_login()]}
        with self._configured_for(repository) as private:
            index = {"apiVersion": "v1", "entries": {"chart": [entry]}}
            _index_file(private).write_text(json.dumps(index))
            return self._pull(private, address, f"{_REPOSITORY}/chart")

    def pull_from_registry(self, address: Address, version: str) -> Download:
        """Download the chart at a digest or a version, or the highest version in a range."""
        options = ["--plain-http"] if self.remote.plain_http else []
        reference = str(address)
        if self.remote.digest:
            reference += f"@{self.remote.digest}"
        elif is_tag(version):
            cure = f"pin its digest or its version, {_OR_CHECKOUT}"
            problem = f"has a tag that is not a semantic version, which Helm cannot pull; {cure}"
            raise chart_unavailable(self.remote, "no such version", problem, address.host)
        elif version:
            # Helm takes 1.2 for a tag, where Flux takes it for a range.
            is_partial = re.fullmatch(r"v?\d+(\.\d+)?", version)
            options.append(f"--version={version}{'.x' if is_partial else ''}")
        with scratch(self.timeout) as private:
            return self._pull(private, address, *options, "--", reference)

    def _pull(self, private: Scratch, address: Address, *arguments: str) -> Download:
        (target := private.folder / "pulled").mkdir()
        printed = self._run_helm(private, address, "pull", f"--destination={target}", *arguments)
        archive = next(target.iterdir(), None)
        if archive is None or not archive.is_file():
            raise self._fail(address, "", "pull")
        with archive.open("rb") as stream:
            # `unpack` refuses what is cut off here.
            content = stream.read(min(archive.stat().st_size, files.MAX_BYTES))
        digest = re.search(r"(?m)^Digest: (\S+)", printed)
        tag = re.search(r"(?m)^Pulled: \S+:([^\s:/]+)$", printed)
        return Download(content, digest[1] if digest else "", tag[1] if tag else "")

    @contextmanager
    def _configured_for(self, repository: Address) -> Iterator[Scratch]:
        """Give Helm a repository list with only this repository, with the user's login."""
        with scratch(self.timeout) as private:
            entry = self._find_login(private, repository) if self.uses_logins else {}
            entry |= {"name": _REPOSITORY, "pass_credentials_all": False}
            entry["url"] = repository.with_login()
            config = json.dumps({"repositories": [entry]}, default=str)
            (private.folder / "repositories.yaml").write_text(config)
            _index_file(private).parent.mkdir()
            yield private

    def _find_login(self, private: Scratch, repository: Address) -> dict[str, Any]:
        """Return what `helm repo add` stored for the repository."""
        done = private.call(private.folder, "helm env", ["HELM_REPOSITORY_CONFIG"], os.environ)
        try:
            config = yaml.safe_load(Path(os.fsdecode(done.stdout).strip()).read_bytes())
            for entry in config["repositories"]:
                if str(parse_address(entry["url"])) == str(repository):
                    return dict(entry)
        except (OSError, yaml.YAMLError, TypeError, KeyError):
            pass
        return {}

    def _run_helm(self, private: Scratch, address: Address, command: str, *arguments: str) -> str:
        # Docker's credential helpers need the user's home and variables.
        variables: Mapping[str, str] = {
            **(os.environ if self.uses_logins else private.environment),
            "HELM_DEBUG": "false",
            "HELM_PLUGINS": str(private.folder / "plugins"),
            "HELM_CONTENT_CACHE": str(private.folder / "content"),
            "HELM_REPOSITORY_CACHE": str(_index_file(private).parent),
            "HELM_REPOSITORY_CONFIG": str(private.folder / "repositories.yaml"),
        }
        try:
            done = private.call(private.folder, f"helm {command}", arguments, variables)
        except processes.TimedOut:
            problem = (
                f"was not downloaded from {address.host} within {self.timeout:g} s; increase "
                "--timeout"
            )
            raise chart_unavailable(self.remote, "timeout", problem, address.host) from None
        printed = (done.stdout + done.stderr).decode(errors="replace")
        # Helm 3 exits with 0 when an update fails.
        if done.returncode or "Unable to get an update" in printed:
            raise self._fail(address, printed, command)
        return printed

    def _fail(self, address: Address, printed: str, command: str) -> Exception:
        login = "repo add NAME URL --username USER"
        if address.scheme == "oci":
            login = f"registry login {address.host}"
        for sign, cause, problem in _FAILURES:
            if re.search(sign, printed):
                problem = problem.format(host=address.host, login=login)
                return chart_unavailable(self.remote, cause, problem, address.host)
        problem = (
            f"cannot be downloaded, because `helm {command}` failed; try `helm pull` to see why"
        )
        return chart_unavailable(self.remote, "failed", problem, address.host)


def _index_file(private: Scratch) -> Path:
    return private.folder / "indexes" / f"{_REPOSITORY}-index.yaml"


def _collect_urls(events: Iterator[yaml.Event]) -> Index:
    """Read `entries.NAME[].version` and `urls[0]`. Loading all of a large index takes gigabytes."""
    index: Index = {}
    # For each open collection: a list's next position, a mapping's key, or None before a key.
    route: list[Any] = []
    version = url = ""
    for event in events:
        if isinstance(event, yaml.CollectionStartEvent):
            route.append(None if isinstance(event, yaml.MappingStartEvent) else 0)
            continue
        if isinstance(event, yaml.CollectionEndEvent):
            route.pop()
            if len(route) == 3 and route[0] == "entries":
                index.setdefault(route[1], {}).setdefault(version, url)
                version = url = ""
        elif isinstance(event, yaml.ScalarEvent) and route:
            if route[-1] is None:
                route[-1] = event.value
                continue
            if route[3:] == ["version"]:
                version = event.value
            elif route[3:] == ["urls", 0]:
                url = event.value
        if route:
            route[-1] = route[-1] + 1 if isinstance(route[-1], int) else None
    return index
