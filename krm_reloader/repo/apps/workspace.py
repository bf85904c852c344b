"""What a controller's module may use to find and build apps."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from pathlib import Path

from krm_reloader.manifests.files import Text
from krm_reloader.manifests.reading import Manifest
from krm_reloader.manifests.resource import Resource
from krm_reloader.render import App, Policy
from krm_reloader.render.cache import Rendered as Rendered
from krm_reloader.repo.checkout.copies import Checkout
from krm_reloader.repo.checkout.urls import UrlResolver
from krm_reloader.results import Result
from krm_reloader.settings.table import Settings
from krm_reloader.yamltext.whole_text import WholeText


class Workspace:
    """One version of the checkout, and the other checkouts that the user mapped.

    `results` collects what a controller has to say about no single app. `previews` says which
    HelmReleases to render in an edition that does not need that. With `is_bare`, a release is
    rendered without our own post-renderer.
    """

    def __init__(
        self,
        checkout: Checkout,
        mapped: Mapping[str, tuple[Checkout, str]],
        settings: Settings,
        *,
        policy: Policy,
        hmac_key: Callable[[], bytes] = bytes,
        previews: Callable[[Resource], bool] = lambda _: False,
        is_bare: bool = False,
    ) -> None:
        self.results: list[Result] = []
        # How many characters Flux's variables add to each app, by its cluster and name.
        self.substitution_growth: dict[tuple[str, str], int] = {}
        self.checkout = checkout
        self.settings = settings
        self.timeout = policy.timeout
        self._policy = policy
        self.hmac_key = hmac_key
        self.previews, self.is_bare = previews, is_bare
        self.urls = UrlResolver(checkout, mapped)

    def policy(self, root: Path, *, helm_charts: bool = False) -> Policy:
        """Return what a render under `root` may touch, as the command line says."""
        fill = self.checkout.copies.fill
        return self._policy._replace(root=root, helm_charts=helm_charts, fill=fill)

    def path_of(self, file: Path) -> str | None:
        """Return the path in the checkout of a file under its copy, or None for any other."""
        path, root = str(file), str(self.checkout.folder)
        return (path[len(root) + 1 :] or ".") if f"{path}/".startswith(f"{root}/") else None

    def render(self, app: App, policy: Policy) -> Rendered:
        """Render an app, unless this run or an earlier run rendered it from the same inputs."""
        copies = self.checkout.copies
        return copies.builds.render(app, policy, copies.describe)

    def read(self, text: Text) -> list[Resource]:
        """Return every object of a text. No two calls give objects with the same place."""
        source = WholeText(text.text)
        return [
            Resource(r.api_version, r.kind, r.data, r.place and r.place._replace(source=source))
            for r in _parse(text.text, text.file)
        ]


@lru_cache(maxsize=4096, typed=True)
def _parse(text: str, file: str) -> list[Resource]:
    """A command walks several versions of the checkout, in which most builds are the same."""
    return Manifest(text, file, is_read_only=True).resources()
