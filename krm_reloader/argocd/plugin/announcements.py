"""Describe the plugin's parameters to Argo CD's UI."""

from pathlib import Path

from krm_reloader.argocd.source.blocks import type_of
from krm_reloader.argocd.source.plugin_parameters import OWN
from krm_reloader.manifests.fields import Data
from krm_reloader.settings.table import SETTINGS, Setting


def announcements(folder: Path) -> list[Data]:
    """Describe the parameters that the app in `folder` takes."""
    blocks = ("", type_of(folder))
    own = [
        _announcement(name, row.help, row.form, row.default)
        for name, row in OWN.items()
        if row.block in blocks
    ]
    return [*own, *map(_for_setting, SETTINGS.values())]


def _for_setting(setting: Setting) -> Data:
    is_map = setting.type.schema.get("type") == "object"
    form = "map" if is_map else "array" if setting.type.repeats else "string"
    default = setting.default
    shown = str(default).lower() if isinstance(default, str | int) else ""
    return _announcement(setting.name, setting.description, form, shown)


def _announcement(name: str, tooltip: str, form: str, default: str) -> Data:
    # The UI shows no tooltip. It would save a default given as a value, over the config file's.
    title = f"{name} (default: {default})" if default else name
    return {"name": name, "title": title, "tooltip": tooltip, "collectionType": form}
