"""What a controller's module may use to find and build apps."""

import os
import stat
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from krm_reloader.manifests.files import Text
from krm_reloader.manifests.reading import Manifest
from krm_reloader.manifests.resource import Resource
from krm_reloader.render import App, Kustomize, Policy, render_twice
from krm_reloader.render.programs import ProgramError
from krm_reloader.repo.checkout.copies import Checkout, is_same_repository
from krm_reloader.results import Result
from krm_reloader.settings.table import Settings


class Rendered(NamedTuple):
    """An app's manifests, the paths that were looked at for them, and Helm's second render."""

    texts: Sequence[Text]
    inputs: frozenset[Path] = frozenset()
    again: Sequence[Text] = ()


class _Remembered(NamedTuple):
    """A render, with the state of each input by its path from the root."""

    states: dict[str, object]
    texts: Sequence[Text]
    again: Sequence[Text]


# Earlier renders, by their folder and options.
RenderCache = dict[str, list[_Remembered]]


class Workspace:
    """One version of the checkout, the others that the user mapped, and a folder for scratch.

    `results` collects what a controller has to say about no single app.
    """

    def __init__(
        self,
        checkout: Checkout,
        mapped: Mapping[str, tuple[Checkout, str]],
        settings: Settings,
        *,
        policy: Policy,
        hmac_key: Callable[[], bytes] = bytes,
        cache: RenderCache | None = None,
    ) -> None:
        self.results: list[Result] = []
        self._cache = {} if cache is None else cache
        self.checkout = checkout
        self.scratch = checkout.root.parent
        self.settings = settings
        self.timeout = policy.timeout
        self._policy = policy
        self.hmac_key = hmac_key
        self._mapped = mapped

    def policy(self, root: Path, *, helm_charts: bool = False) -> Policy:
        """Return what a render under `root` may touch, as the command line says."""
        return self._policy._replace(root=root, helm_charts=helm_charts)

    def mapped(self, name: str) -> tuple[Checkout, str] | None:
        """Return the checkout, and the folder in it, that `--checkout` gives a name or a URL."""
        found = (place for key, place in self._mapped.items() if is_same_repository(key, name))
        return next(found, None)

    def is_remote(self, url: str) -> bool:
        """Say whether a URL is one of the checkout's Git remotes."""
        return any(is_same_repository(url, remote) for remote in self.checkout.remotes)

    def path_of(self, file: Path) -> str | None:
        """Return the path in the checkout of a file under its copy, or None for any other."""
        path, root = str(file), str(self.checkout.root)
        return (path[len(root) + 1 :] or ".") if f"{path}/".startswith(f"{root}/") else None

    def render(self, app: App, policy: Policy) -> Rendered:
        """Render an app, unless some version of the checkout gave it the same inputs before."""
        root, lists = policy.root, policy.helm_charts or not isinstance(app.options, Kustomize)
        key = repr((os.path.relpath(app.folder, root), app.options, policy._replace(root=Path())))
        for earlier in self._cache.get(key, []):
            if all(_state(root, path, lists) == state for path, state in earlier.states.items()):
                inputs = frozenset(root / path for path in earlier.states)
                return Rendered(earlier.texts, inputs, earlier.again)
        read: set[Path] = set()
        try:
            texts, again = render_twice(app, policy, read)
        except ProgramError as error:
            raise ProgramError(*(_without(root, result) for result in error.results)) from None
        paths = (str(path).removeprefix(f"{root}/") if path != root else "." for path in read)
        states = {path: _state(root, path, lists) for path in paths}
        self._cache.setdefault(key, []).append(_Remembered(states, texts, again))
        return Rendered(texts, frozenset(read), again)

    def read(self, text: Text) -> list[Resource]:
        """Return every object of a text."""
        return Manifest(text.text, text.file).resources()


def _without(root: Path, result: Result) -> Result:
    """Spell the paths in a program's message from the top of the checkout, and not of its copy."""
    message = result.message.replace(f"{root}/", "").replace(f"{root.name}/", "")
    return result._replace(message=message)


def _state(root: Path, path: str, lists: bool) -> object:
    """Tell versions of a path apart. Copies share an unchanged file as a hard link."""
    full = os.path.join(root, path)
    try:
        status = os.stat(full)
    except OSError:
        return None
    if stat.S_ISDIR(status.st_mode):
        return sorted(os.listdir(full)) if lists else "folder"
    return status.st_ino
