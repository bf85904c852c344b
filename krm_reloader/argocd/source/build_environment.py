"""What Argo CD tells a renderer about the app and its cluster."""

from collections.abc import Sequence
from typing import NamedTuple

from krm_reloader.regex import regex

# Go's os.Expand: a name in braces, a stray `${`, one special character, or a bare name.
_VARIABLE = regex(r"\$(?:\{([^}]*)\}|\{|([*#$@!?0-9-])|([A-Za-z_][A-Za-z0-9_]*))")


class BuildEnvironment(NamedTuple):
    """`name` is `NAMESPACE_NAME` outside Argo CD's own namespace. `namespace` is the destination's.

    `unsent` is the path to the top of our checkout, where Argo CD sent a part of the repository.
    """

    name: str = ""
    namespace: str = ""
    project: str = ""
    revision: str = ""
    kube_version: str = ""
    api_versions: Sequence[str] = ()
    repo_url: str = ""
    path: str = ""
    target_revision: str = ""
    unsent: str = ""

    def substitute(self, text: str) -> str:
        """Fill in Argo CD's variables. An unknown one gives nothing.

        >>> BuildEnvironment("shop").substitute("$ARGOCD_APP_NAME ${ARGOCD_APP_NAME}s [$HOME] $$1")
        'shop shops [] $1'
        """
        values = {
            "$": "$",
            "ARGOCD_APP_NAME": self.name,
            "ARGOCD_APP_NAMESPACE": self.namespace,
            "ARGOCD_APP_PROJECT_NAME": self.project,
            "ARGOCD_APP_REVISION": self.revision,
            "ARGOCD_APP_REVISION_SHORT": self.revision[:7],
            "ARGOCD_APP_REVISION_SHORT_8": self.revision[:8],
            "ARGOCD_APP_SOURCE_REPO_URL": self.repo_url,
            "ARGOCD_APP_SOURCE_PATH": self.path,
            "ARGOCD_APP_SOURCE_TARGET_REVISION": self.target_revision,
        }
        return _VARIABLE.sub(lambda found: values.get(found[1] or found[2] or found[3], ""), text)
