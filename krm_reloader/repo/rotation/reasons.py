"""Why a Secret's rotation is not followed, and why a restart is wider than it needs to be."""

from typing import NamedTuple

# By the code that `explain` gives. `{}` stands for a reason's detail.
TEXTS = {
    "generator": "its ExternalSecret has a generatorRef, so any edit would generate a new value",
    "random-template": "its template calls {}, so any edit would generate a new value",
    "not-refreshed": "its ExternalSecret has {}, so the hash might never be written",
    "immutable": "the Secret is immutable, so the hash cannot be added",
    "merged": "its ExternalSecret has creationPolicy: {}, so others write to the Secret too",
    "not-patchable": "its ExternalSecret has {}, so we cannot be sure what the operator writes",
    "template-unseen": "templateFrom names {}, whose text is not in the ExternalSecret's app",
    "template-variable": "its template has a Flux variable whose value is not in Git",
    "metadata-not-copied": "the Secret inherits {}, which cannot be copied into a template",
    "made-by-chart": "a chart makes its ExternalSecret, so we cannot be sure what is written",
    "cluster-external-secret": "a ClusterExternalSecret makes it, for other namespaces too",
    "other-delimiters": "the operator is given other template delimiters than {{{{ and }}}}",
    "not-rendered": "the release is stamped as a whole, so its values paths are not known",
    "several-producers": "more than one object writes the Secret",
    "pushed": "the PushSecret {} would send the hash to a store",
    "no-release": "the workload is not in a HelmRelease, so it has no values to carry the hash",
    "no-values-path": "{}",
    "other-namespace": "valuesFrom reads only Secrets in the HelmRelease's namespace, {}",
    "other-cluster": "the HelmRelease has a kubeConfig, so valuesFrom reads another cluster",
    "uninstalls": "with remediation.strategy: uninstall, a bad rotation could remove the release",
    "waits-for-release": (
        "the ExternalSecret, its store or the operator waits for this release, "
        "so a new cluster would never start"
    ),
    "may-be-absent": "the pod starts without the Secret, and the release could not",
    "shared": "the app {} builds the same files differently, and one patch cannot serve both",
    "not-applied": "a patch would never reach the live {}",
    "app-waits": "the ExternalSecret's app {} does not apply this commit along with the release",
    "not-committed": "the patch cannot be committed: {}",
    "left-for-later": "this run leaves the release or its ExternalSecret as it is",
    # These say why a restart is wider.
    "some-keys": "the pod uses only some keys, and the hash covers all",
    "shared-path": "the chart's value also reaches {}",
    "fields-unknown": "we cannot tell which fields the template reads, so all fetched fields count",
}


class Reason(NamedTuple):
    """One of the codes above, with the name of what it is about."""

    code: str
    detail: str = ""

    def __str__(self) -> str:
        return TEXTS[self.code].format(self.detail)


class CannotFollowError(Exception):
    """The source stays a pointer, and nothing is patched for it."""

    def __init__(self, code: str, detail: str = "") -> None:
        super().__init__(code)
        self.reason = Reason(code, detail)
