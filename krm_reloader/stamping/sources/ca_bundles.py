"""The ConfigMaps into which OpenShift writes a bundle of CA certificates."""

from krm_reloader.manifests.resource import Resource
from krm_reloader.stamping.sources.source import Content, Source
from krm_reloader.yamltext.nodes import value_at

SERVICE_CA_MARK = "service.beta.openshift.io/inject-cabundle"
TRUSTED_CA_MARK = "config.openshift.io/inject-trusted-cabundle"
# OpenShift puts this ConfigMap into every namespace.
SERVICE_CA = ("ConfigMap", "openshift-service-ca.crt")


class CaBundle(Source):
    """A ConfigMap that is empty in the input, and whose keys OpenShift adds."""

    is_hashed = False
    is_pointer = False

    def __init__(self, resource: Resource) -> None:
        super().__init__("ConfigMap", resource)
        self.is_stand_in = True

    def _read(self) -> Content:
        return Content({}, keyed=False)


def asks_for_bundle(resource: Resource) -> bool:
    """Say whether a ConfigMap has no keys, and the annotation or label that asks for a bundle."""
    if resource.data.get("data") or resource.data.get("binaryData"):
        return False
    label = value_at(resource.metadata, ("labels", TRUSTED_CA_MARK))
    return "true" in (resource.annotations.get(SERVICE_CA_MARK), label)


def make_service_ca(namespace: str) -> CaBundle:
    """Return the ConfigMap `SERVICE_CA` as OpenShift makes it in a namespace."""
    kind, name = SERVICE_CA
    metadata = {"name": name, "namespace": namespace, "annotations": {SERVICE_CA_MARK: "true"}}
    return CaBundle(Resource("v1", kind, {"metadata": metadata}, None))
