"""Refuse to call stamps current if the chart that they belong to cannot be had."""

from collections.abc import Iterator, Sequence

from krm_reloader.repo.apps.clusters import Cluster
from krm_reloader.repo.apps.model import BuiltApp
from krm_reloader.repo.checkout.copies import Checkout
from krm_reloader.repo.stamps.baseline.file import Entry
from krm_reloader.repo.stamps.releases import find_unseen_releases
from krm_reloader.results import Result
from krm_reloader.stamping.scope import Scope

_CODE = "chart-unavailable"


def refuse_unchecked_stamps(
    checkout: Checkout, cluster: Cluster, baseline: Sequence[Entry]
) -> Iterator[Result]:
    """Yield an error for each app whose stamps may be stale, because its chart cannot be had."""
    scope = Scope(cluster.resources, cluster.settings, [])
    entries = [entry for entry in baseline if entry.cluster == cluster.name]
    for built in cluster.apps:
        gap, declaration = built.build.gap, built.app.declaration
        if not (built.is_selected and gap):
            continue
        if gap.code == _CODE:
            exclusion, _ = scope.check([cluster.add_namespace(declaration, built.applied_by)])
            has_stamps = bool(find_unseen_releases(checkout, [built]))
            spared = {entry.find_release() for entry in entries}
        elif gap.lacks_chart and cluster.settings.edition >= 3:
            exclusion, has_stamps = "", _reads_stamps(checkout, built)
            spared = {entry.app for entry in entries}
        else:
            continue
        if not exclusion and (has_stamps or str.__str__(built.app.plain_name) in spared):
            what = "committed stamps" if has_stamps else "entries in the baseline"
            message = f"has {what}, which cannot be checked without its chart: {gap.reason}"
            yield declaration.result("error", _CODE, message)


def _reads_stamps(checkout: Checkout, built: BuiltApp) -> bool:
    """Say whether the unseen part of an Application has stamps in its files or inline values."""
    from krm_reloader.repo.locations.chart_values.places import (
        list_declared_sources,
        read_stamped_files,
    )
    from krm_reloader.repo.stamps.chart_values.readers import is_in_gap

    texts = list(read_stamped_files(checkout))
    return any(is_in_gap(built, text.file, checkout) for text in texts) or any(
        declared.app_name == built.app.declaration.name and declared.place.read_stamps(text)
        for text in texts
        for declared in list_declared_sources(text)
    )
