"""Hand an app to the renderer of its type."""

from pathlib import Path

from krm_reloader.manifests.files import Text
from krm_reloader.render import kustomize
from krm_reloader.render.model import App, Helm, Kustomize, Policy
from krm_reloader.render.path_guard import PathGuard
from krm_reloader.results import failure


def render(app: App, policy: Policy, read: set[Path] | None = None) -> list[Text]:
    """Return the app's manifests: what its program prints, or a text for each of its files.

    `read` gains each path that the render looked at or looked for, also if it fails.
    """
    return _renders(app, policy, read, helm_runs=1)[0]


def render_twice(
    app: App, policy: Policy, read: set[Path] | None = None
) -> tuple[list[Text], list[Text]]:
    """Return the app's manifests, and those of a second render if Helm had a part in them.

    The two renders run in parallel. They differ where a chart makes up random values.
    A render with `extra_values` is a trial beside the app's own render, and runs only once.
    So does a HelmRelease, whose second render is given another version of the chart.
    """
    options = app.options
    is_trial = isinstance(options, Helm) and (options.extra_values or options.as_flux)
    first, *others = _renders(app, policy, read, helm_runs=1 if is_trial else 2)
    return first, others[0] if others else []


def _renders(app: App, policy: Policy, read: set[Path] | None, helm_runs: int) -> list[list[Text]]:
    guard, options = PathGuard.from_policy(policy, read), app.options
    try:
        if isinstance(options, Helm):
            from krm_reloader.render import helm

            texts = helm.template(guard, app.folder, options, policy, helm_runs)
        elif isinstance(options, Kustomize):
            texts = kustomize.build(guard, guard.folder(app.folder), options, policy, helm_runs)
        else:
            from krm_reloader.render import directory

            return [directory.read(guard, guard.folder(app.folder), options, policy.timeout)]
    except OSError as error:
        message = (
            f"the app's files cannot be read or copied ({error.strerror}); check their permissions"
        )
        raise failure("render-failed", message, file=str(error.filename or "")) from None
    return [[text] for text in texts]
