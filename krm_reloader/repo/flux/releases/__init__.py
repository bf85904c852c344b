"""A HelmRelease as an app: find its chart, merge its values, render it, and post-render it."""

from krm_reloader.repo.flux.releases.controller import HelmReleases

__all__ = ["HelmReleases"]
