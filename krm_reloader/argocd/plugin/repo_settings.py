"""Carry the settings of a repository's committed stamps over to the plugin.

The plugin has other defaults than the repo commands. Without these settings it would write other
stamps than the committed ones, and the switch would restart every workload.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from krm_reloader.manifests import files
from krm_reloader.manifests.fields import Data
from krm_reloader.regex import regex
from krm_reloader.settings.load import CONFIGS, config_layer_in, load
from krm_reloader.yamltext.render import dump

_STAMP = regex(rb"(?:configmap|secret|secretproviderclass)\.krm-reloader\.dev/")
# These settings say where files are, or come from the app's destination.
_NOT_CARRIED = ("repo", "exclude", "namespace")


def settings_as_parameters(root: Path, defaults: Mapping[str, str]) -> list[Data]:
    """Return the plugin's parameters, or none if the checkout has no config and no stamps."""
    values = dict(defaults)
    if configs := [str(root / name) for name in CONFIGS if (root / name).is_file()]:
        layer = config_layer_in(files.read(configs[:1]), configs[0])
        # This only checks the settings, so any key will do.
        load([layer], lambda: b"unused")
        values |= layer.values
    elif not any(_STAMP.search(path.read_bytes()) for path in _manifests(root)):
        return []
    carried = {name: value for name, value in values.items() if name not in _NOT_CARRIED}
    return [{"name": name, **_as_parameter(value)} for name, value in carried.items() if value]


def _manifests(root: Path) -> list[Path]:
    return [path for path in root.rglob("*") if path.suffix in files.SUFFIXES and path.is_file()]


def _as_parameter(value: Any) -> Data:
    if isinstance(value, dict):
        return {"map": {key: str(text) for key, text in value.items()}}
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return {"array": list(map(str, value))}
    return {"string": str(value) if isinstance(value, str) else dump(value)}
