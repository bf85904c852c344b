"""Take a chart from the cache, or download it into the cache if the run may.

The cache has two kinds of entry. An *archive* is kept under its pin, which is its digest in a
registry, or its version in an HTTP repository. An *answer* holds the pin that a version or a
range last led to.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from krm_reloader.render.archives import ArchiveError, unpack
from krm_reloader.render.charts.addresses import Address, ChartUnavailable, chart_unavailable
from krm_reloader.render.charts.folders import read_field
from krm_reloader.render.charts.versions import is_exact, pick_version
from krm_reloader.render.model import ChartFiles, Policy, RemoteChart
from krm_reloader.render.once import Once
from krm_reloader.render.store import Store
from krm_reloader.results import ReloaderError

if TYPE_CHECKING:
    from krm_reloader.render.charts.downloads import Downloader, Index


class Found(NamedTuple):
    """A chart's files. `is_last_answer` means that its range may have moved on since."""

    files: ChartFiles
    digest: str = ""
    is_last_answer: bool = False


@dataclass(eq=False, repr=False)
class RemoteCharts:
    """The downloads of one run.

    `hosts` may be fetched from even if the policy allows no remotes. `on_download` is called with
    each chart that is about to be downloaded.
    """

    hosts: Sequence[str] = ()
    store: Store = field(default_factory=Store)
    uses_logins: bool = False
    on_download: Callable[[RemoteChart], None] = lambda _: None
    once: Once = field(default_factory=Once)

    def get(self, remote: RemoteChart, repository: Address, policy: Policy) -> Found:
        """Return the chart, or raise `ChartUnavailable`."""
        lookup = _Lookup(self, remote, repository, policy)
        may_fetch = policy.remote or repository.is_on(self.hosts)
        if (lookup.is_pinned or not may_fetch) and (found := lookup.load()):
            return found._replace(is_last_answer=not lookup.is_pinned)
        if not may_fetch:
            raise lookup.refuse("is not in the cache", repository.host)
        if repository.scheme == "oci":
            return self.once.do(lookup.answer_key, lookup.fetch_from_registry)
        return lookup.fetch_from_repository()


class _Lookup:
    """The search for one chart."""

    def __init__(
        self, charts: RemoteCharts, remote: RemoteChart, repository: Address, policy: Policy
    ) -> None:
        self._charts, self._store = charts, charts.store
        self._remote, self._repository, self._policy = remote, repository, policy
        self.is_pinned = bool(remote.digest) or is_exact(remote.version)
        self.answer_key = self._key("answer", remote.digest or remote.version, remote.semver_filter)

    @cached_property
    def _downloader(self) -> "Downloader":
        from krm_reloader.render.charts.downloads import Downloader

        return Downloader(self._remote, self._policy.timeout, self._charts.uses_logins)

    def load(self) -> Found | None:
        """Return the chart that the cache has for the version, range or digest."""
        pin = self._remote.digest or (self._store.get(self.answer_key) or b"").decode()
        archive = self._store.get(self._key("archive", pin))
        if archive is None:
            return None
        return Found(self._unpack(archive), pin if self._repository.scheme == "oci" else "")

    def refuse(self, problem: str, host: str) -> ChartUnavailable:
        """Make the error for a download that the run does not allow."""
        cure = (
            f"pass --allow-host {host} or --allow-remote to download it, or use a local copy with "
            "--checkout"
        )
        if not self._charts.hosts:
            return chart_unavailable(self._remote, "not cached", f"{problem}; {cure}", host)
        problem = f"{problem}, and downloads from {host} are not allowed; {cure}"
        return chart_unavailable(self._remote, "host not allowed", problem, host)

    def fetch_from_registry(self) -> Found:
        """Helm cannot resolve a range in a registry without downloading the chart."""
        remote = self._remote
        with self._store.lock(self.answer_key, self._policy.timeout):
            if self.is_pinned and (found := self.load()):
                return found
            self._charts.on_download(remote)
            address = self._repository._replace(path=f"{self._repository.path}/{remote.name}")
            archive, digest, tag = self._downloader.pull_from_registry(address, remote.version)
            self._check_filter(tag)
            files = self._unpack(archive)
            pin = remote.digest or digest
            self._store.put(self._key("archive", pin), archive)
            self._remember(pin, tag.replace("_", "+"))
        return Found(files, pin)

    def fetch_from_repository(self) -> Found:
        """Pick the version from the index, and download it unless the cache has it."""
        from krm_reloader.render.charts.downloads import NO_SUCH_VERSION

        remote = self._remote
        urls = self._read_index().get(remote.name, {})
        version = pick_version(remote.version, urls, self._policy.timeout)
        if version is None:
            raise chart_unavailable(
                remote, "no such version", NO_SUCH_VERSION, self._repository.host
            )
        key = self._key("archive", version)
        files = self._charts.once.do(key, lambda: self._fetch_archive(key, version, urls[version]))
        self._remember(version, version)
        return Found(files)

    def _read_index(self) -> "Index":
        repository = self._repository
        try:
            return self._charts.once.do(repository, lambda: self._downloader.read_index(repository))
        except ChartUnavailable as error:
            # The shared error names the first chart that needed the index.
            raise chart_unavailable(self._remote, error.cause, error.problem, error.host) from None

    def _fetch_archive(self, key: str, version: str, url: str) -> ChartFiles:
        with self._store.lock(key, self._policy.timeout):
            if archive := self._store.get(key):
                return self._unpack(archive)
            address = self._downloader.locate(self._repository, url)
            if not (self._policy.remote or address.is_on(self._charts.hosts)):
                raise self.refuse(
                    "is hosted on a different server than its repository's index", address.host
                )
            self._charts.on_download(self._remote)
            if address.scheme == "oci":
                untagged = address._replace(path=address.path.partition(":")[0])
                archive = self._downloader.pull_from_registry(untagged, version).archive
            else:
                archive = self._downloader.pull_from_repository(self._repository, address).archive
            files = self._unpack(archive)
            self._store.put(key, archive)
        return files

    def _check_filter(self, tag: str) -> None:
        """Helm cannot list tags. The highest in range is Flux's pick if it passes the filter."""
        import re2

        settings = re2.Options()
        settings.log_errors = False
        try:
            passes = re2.search(self._remote.semver_filter, tag, settings)
        except re2.error:
            passes = None
        if not passes:
            cure = "pin a tag, or use a local copy with --checkout URL=PATH"
            problem = (
                f"has a semverFilter that excludes the highest matching tag, {tag}, and Helm "
                f"cannot list the other tags; {cure}"
            )
            raise chart_unavailable(self._remote, "no such version", problem, self._repository.host)

    def _unpack(self, archive: bytes) -> ChartFiles:
        try:
            files = unpack(archive)
            if not read_field(files, "name"):
                raise ArchiveError("has a Chart.yaml with no name")
        except (ArchiveError, ReloaderError) as error:
            reason = error if isinstance(error, ArchiveError) else "has an invalid Chart.yaml"
            problem = f"is damaged: its archive {reason}; publish it again, or use another version"
            raise chart_unavailable(
                self._remote, "damaged", problem, self._repository.host
            ) from None
        return files

    def _remember(self, pin: str, version: str) -> None:
        """Store the answer for what was asked, and for the version that it turned out to be."""
        self._store.put(self.answer_key, pin.encode())
        if is_exact(version) and version != self._remote.version:
            self._store.put(self._key("answer", version, ""), pin.encode())

    def _key(self, kind: str, *parts: str) -> str:
        return ascii(("chart", kind, str(self._repository), self._remote.name, *parts))
