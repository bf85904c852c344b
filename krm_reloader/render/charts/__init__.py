"""Get a chart that is not in the repository, for any kind of app and for chart dependencies.

`get_chart(remote, policy)` returns the chart's files, or raises `ChartUnavailable`.

- `resolver` looks for a `--checkout`, and `remote_charts` then tries the cache and a download.
- `addresses` checks where a chart is, and `versions` picks a version from a range.
- `downloads` runs `helm pull`, and is the only code that sees the user's logins.
- `folders` moves a chart between a folder and memory, as `render.archives` does for a `.tgz`.
- `dependencies` adds the charts that a chart's `charts/` folder lacks.
"""

from krm_reloader.render.charts.addresses import ChartUnavailable
from krm_reloader.render.charts.remote_charts import RemoteCharts
from krm_reloader.render.charts.resolver import ChartResolver, get_chart

__all__ = ["ChartResolver", "ChartUnavailable", "RemoteCharts", "get_chart"]
