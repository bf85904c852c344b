"""The places in a checkout where stamps are committed. Each is one class, and one row here."""

from krm_reloader.repo.locations.chart_values.location import InChartValues
from krm_reloader.repo.locations.location import StampLocation
from krm_reloader.repo.locations.own_file import InOwnFile
from krm_reloader.repo.locations.post_renderer import InPostRenderer
from krm_reloader.repo.locations.stamps_file import InStampsFile

# The order in which the locations write. A post-renderer becomes an edit of its HelmRelease.
LOCATION_CLASSES: tuple[type[StampLocation], ...] = (
    InPostRenderer,
    InStampsFile,
    InOwnFile,
    InChartValues,
)
