"""Argo CD's Applications and ApplicationSets, as apps of a repository. See `application_tree`."""
