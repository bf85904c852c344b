"""Argo CD outside a repository: `source` reads an Application, and `plugin` is the sidecar."""
