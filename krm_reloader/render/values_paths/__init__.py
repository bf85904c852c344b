"""Find the value, such as `podAnnotations`, that a chart copies to each workload's pod template.

`chart` reads the chart's files, and `candidates` lists the likely values. `search` puts a marker
in each likely value, and `comparison` sees where the markers arrive. No module here runs Helm or
knows which controller deploys the chart.
"""

from krm_reloader.render.values_paths.candidates import ValuesRoute
from krm_reloader.render.values_paths.chart import Chart, parse_values, read_chart
from krm_reloader.render.values_paths.search import (
    NoValuesPath,
    Release,
    ValuesPath,
    find_values_paths,
)

__all__ = [
    "Chart",
    "NoValuesPath",
    "Release",
    "ValuesPath",
    "ValuesRoute",
    "find_values_paths",
    "parse_values",
    "read_chart",
]
