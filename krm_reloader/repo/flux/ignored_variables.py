"""Treat an app as unseen if an app that the user ignores holds the app's variables.

Without this, ignoring one app would put placeholders in the config of others, and restart them.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from krm_reloader.manifests.files import SUFFIXES
from krm_reloader.manifests.reading import Manifest
from krm_reloader.repo.apps.model import IGNORED, BuiltApp, Gap
from krm_reloader.repo.checkout.copies import Checkout
from krm_reloader.results import ReloaderError
from krm_reloader.yamltext.nodes import value_at

_GENERATORS = {"configMapGenerator": "ConfigMap", "secretGenerator": "Secret"}


def mark_variable_users(checkout: Checkout, apps: Sequence[BuiltApp]) -> list[BuiltApp]:
    """Give a gap to each app that keeps a placeholder which an ignored app could fill in."""
    providers = {
        (built.app.target_cluster, *source): built.name
        for built in apps
        if built.build.gap and built.build.gap.reason == IGNORED
        for path in built.build.gap.inputs
        for source in _list_declared_sources(checkout, path)
    }
    marked = []
    for built in apps:
        build = built.build
        listed = value_at(built.app.declaration.data, ("spec", "postBuild", "substituteFrom"))
        for reference in listed or () if build.variables.unfilled and not build.gap else ():
            if provider := providers.get(
                (built.app.cluster, reference.get("kind"), reference.get("name"))
            ):
                reason = (
                    f"its variables come from the ignored app {provider}; stop ignoring that app, "
                    "or set the variables in repo.variables"
                )
                build = build._replace(gap=Gap(reason, build.inputs))
        marked.append(built._replace(build=build))
    return marked


def _list_declared_sources(checkout: Checkout, path: str) -> Iterator[tuple[str, str]]:
    """Yield the kind and name of each object that a file declares or generates."""
    if not (path.endswith(SUFFIXES) and checkout.has(path)):
        return
    with suppress(ReloaderError):
        for document in Manifest(checkout.read(path).text, path).documents:
            root = document.root
            yield str(value_at(root, ("kind",))), str(value_at(root, ("metadata", "name")))
            for field, kind in _GENERATORS.items():
                generators = value_at(root, (field,))
                for generator in generators if isinstance(generators, list) else ():
                    yield kind, str(value_at(generator, ("name",)))
