"""Notice input that `configFiles` built, in a report that was not given the rules."""

from collections.abc import Iterable

from krm_reloader.manifests.resource import Resource
from krm_reloader.results import Result
from krm_reloader.settings.annotation_keys import CONTENT_HASH, NAME_IN_RULES
from krm_reloader.settings.table import Settings

_MESSAGE = (
    "was built with rules in the configFiles setting, but this run has no configFiles rules, so "
    "the run may compute different stamps; pass the config file that the build used with --config"
)


def absent_rules(resources: Iterable[Resource], settings: Settings) -> list[Result]:
    """Return a warning about the first such ConfigMap, if there is one."""
    if settings.config_files:
        return []
    for resource in resources:
        marks = resource.annotations.keys() & {CONTENT_HASH, NAME_IN_RULES}
        if marks and resource.kind == "ConfigMap":
            return [resource.warning("config-files-absent", _MESSAGE)]
    return []
