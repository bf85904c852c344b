"""The places in a checkout where stamps are committed. Each is one class, and one row here."""

from krm_reloader.repo.locations.chart_values.location import InChartValues
from krm_reloader.repo.locations.location import StampLocation
from krm_reloader.repo.locations.own_file import InOwnFile
from krm_reloader.repo.locations.stamps_file import InStampsFile

# The order in which the locations write.
LOCATION_CLASSES: tuple[type[StampLocation], ...] = (InStampsFile, InOwnFile, InChartValues)
