"""Turn an Application's source, or the plugin's parameters, into an app to render."""

from krm_reloader.argocd.source.application_source import SourceApp, read_source
from krm_reloader.argocd.source.build_environment import BuildEnvironment
from krm_reloader.argocd.source.plugin_parameters import PLUGIN_NAME, PluginParameters

__all__ = ["PLUGIN_NAME", "BuildEnvironment", "PluginParameters", "SourceApp", "read_source"]
