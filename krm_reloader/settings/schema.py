"""The JSON Schema of the config object."""

from krm_reloader.manifests.fields import Data
from krm_reloader.settings.load import API_VERSION, KIND
from krm_reloader.settings.nested_schemas import NESTED
from krm_reloader.settings.table import SETTINGS, Setting


def config_schema() -> Data:
    """Describe a `Reloader` object."""
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "The krm-reloader config",
        "type": "object",
        "required": ["apiVersion", "kind"],
        "additionalProperties": False,
        "properties": {
            "apiVersion": {"const": API_VERSION},
            "kind": {"const": KIND},
            "metadata": {"type": "object"},
            "spec": {
                "type": ["object", "null"],
                "additionalProperties": False,
                "properties": {name: _describe(setting) for name, setting in SETTINGS.items()},
            },
        },
        "$defs": NESTED,
    }


def _describe(setting: Setting) -> Data:
    default = {} if setting.default is None else {"default": setting.default}
    return {"description": setting.help, **setting.type.schema, **default}
