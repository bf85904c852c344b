"""Build a kustomization: in place, or in a copy of its files if anything would write to them."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from krm_reloader.manifests.files import KUSTOMIZATIONS, Text
from krm_reloader.render.chart_schemas import check_schemas
from krm_reloader.render.charts import get_chart
from krm_reloader.render.charts.dependencies import get_each
from krm_reloader.render.charts.folders import write_folder
from krm_reloader.render.globs import expand
from krm_reloader.render.go_yaml import Readings
from krm_reloader.render.kustomize_guard import PLUGIN_CURE, KustomizeGuard, kustomizations_in
from krm_reloader.render.model import Kustomize, Policy, unavailable
from krm_reloader.render.path_guard import PathGuard
from krm_reloader.render.programs import ProgramError, scratch
from krm_reloader.render.remotes import is_remote_base
from krm_reloader.results import failure
from krm_reloader.yamltext.render import Flow

_LOCALIZE = "commit a local copy of the base, which you can create with `kustomize localize`"
# What kustomize prints when a remote base is out of our reach, and what we say in its place.
_REMOTE_FAILURES = {
    r"could not read (Username|Password)|Authentication failed|Permission denied \(|"
    r"Host key verification failed|(status code|returned error:) 40[13]": (
        "has a remote base that needs a login, but krm-reloader does not pass your credentials "
        f"to kustomize; {_LOCALIZE}"
    ),
    r"Could not resolve host|Failed to connect|Connection refused|no such host": (
        f"has a remote base whose server cannot be reached; check the network, or {_LOCALIZE}"
    ),
    r"external plugins disabled": f"has a remote base that needs a plugin; {PLUGIN_CURE}",
}


def build(
    guard: PathGuard, folder: Path, options: Kustomize, policy: Policy, helm_runs: int
) -> list[Text]:
    """Run `kustomize build` with plugins off: `helm_runs` times if it has charts, else once."""
    edited, shown = _edited(guard, folder, options), guard.shown(folder)
    tree = KustomizeGuard(guard, policy)
    tree.check(folder, edited)
    get = partial(get_chart, policy=policy)
    charts = [chart.files for chart in get_each(tree.missing_charts.values(), get)]
    with scratch(policy.timeout, git=tree.has_remote_bases) as private:
        if edited or options.edits or charts or tree.blocked_charts:
            copy = guard.copy_resolved(private.folder)
            folder = copy / folder.relative_to(guard.root)
            for place in tree.blocked_charts:
                write_folder({}, copy / place.relative_to(guard.root))
            for place, chart in zip(tree.missing_charts, charts, strict=True):
                written = write_folder(chart, copy / place.relative_to(guard.root))
                check_schemas(PathGuard(copy), (written / name for name in chart))
        if edited:
            path = folder / Path(edited.file).name
            # It may be a symlink to a file that another kustomization shares.
            path.unlink(missing_ok=True)
            path.write_text(edited.text, encoding="utf-8", errors="replace")
        for arguments in options.edits:
            private.run(folder, "kustomize edit", arguments)
        arguments = [".", *_flags(options, policy)]
        times = helm_runs if tree.has_charts else 1
        try:
            return private.run(folder, "kustomize build", arguments, times)
        except ProgramError as error:
            for sign, message in _REMOTE_FAILURES.items():
                if tree.has_remote_bases and re.search(sign, str(error)):
                    raise unavailable(message, file=shown) from None
            raise


def _flags(options: Kustomize, policy: Policy) -> Iterator[str]:
    if policy.load_anywhere:
        yield "--load-restrictor=LoadRestrictionsNone"
    if policy.helm_charts:
        yield "--enable-helm"
        if options.kube_version:
            yield f"--helm-kube-version={options.kube_version}"
        yield from (f"--helm-api-versions={version}" for version in options.api_versions)


def _edited(guard: PathGuard, folder: Path, options: Kustomize) -> Text | None:
    """Return the folder's kustomization with the options' changes, if there are any."""
    if not (options.replace or options.images or any(options.append.values())):
        return None
    own = kustomizations_in(guard, folder)
    if not own and "resources" not in options.replace:
        message = "has no kustomization.yaml; check the app's path"
        raise failure("render-failed", message, file=guard.shown(folder))
    file = own[0].file if own else guard.shown(folder / KUSTOMIZATIONS[0])
    roots = Readings.of(own[0]).nodes if own else []
    if roots and not isinstance(roots[0], dict):
        raise failure(
            "render-failed",
            "is not a valid kustomization; the file must be a YAML mapping",
            file=file,
        )
    data = {**(roots[0] if roots else {}), **options.replace}
    data = {name: value for name, value in data.items() if value is not None}
    for name, entries in options.append.items():
        present = _list(data, name, file)
        if name == "components":
            found = dict.fromkeys(_components(guard, folder, options))
            entries = [entry for entry in found if entry not in present]
        data[name] = [*present, *entries]
    for image in options.images:
        images = _list(data, "images", file)
        names = [entry.get("name") if isinstance(entry, dict) else None for entry in images]
        place = names.index(image.get("name")) if image.get("name") in names else len(images)
        data["images"] = [*images[:place], dict(image), *images[place + 1 :]]
    return Text(file, Flow(json=True).value(data) + "\n")


def _list(data: dict[str, Any], name: str, file: str) -> list[Any]:
    value = data.get(name) or []
    if not isinstance(value, list):
        raise failure("render-failed", f"{name} is not a list; change it to a list", file=file)
    return value


def _components(guard: PathGuard, folder: Path, options: Kustomize) -> Iterator[str]:
    for name in options.append["components"]:
        if is_remote_base(name) or guard.resolve(folder, name, "the component"):
            yield name
        elif not options.ignore_missing_components:
            # `kustomize edit add component` takes a glob.
            matches = expand(guard, folder, name, "the component") if "*" in name else []
            yield from matches or [name]
