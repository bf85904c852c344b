"""Build an app with kustomize or Helm, or read its folder.

`render(app, policy)` returns an app's manifests. An `App` is a folder and the options of its type,
and a `Policy` says what the render may touch. Both are in `model`.

- `dispatch` picks the renderer: `kustomize`, `helm` or `directory`, which calls `jsonnet`.
- `path_guard` keeps every path inside the repository, and records the paths that a render used.
  `kustomize_guard` and `chart_schemas` check what a program would read, before the program starts.
- `charts` gets the charts that are not in the repository, and keeps them in the cache's `store`.
- `cache` keeps the output of renders in that `store` too, under keys from `fingerprints`.
- `programs` runs kustomize and Helm with an empty home and a time limit.

A render raises `Unavailable` if the app may be sound but needs something that we lack, and another
`ReloaderError` if the app is broken. A render does not depend on the current folder, may run in any
thread, and leaves the checkout as it was.
"""

from krm_reloader.render.dispatch import render, render_twice
from krm_reloader.render.model import App, Directory, Helm, Kustomize, Policy, Unavailable

__all__ = [
    "App",
    "Directory",
    "Helm",
    "Kustomize",
    "Policy",
    "Unavailable",
    "render",
    "render_twice",
]
