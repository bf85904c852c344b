"""The sources that annotations name for another tool: an injector of sidecars, or Wave."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from krm_reloader.stamping.editions import Edition
from krm_reloader.stamping.references import Reference, in_volume
from krm_reloader.stamping.selection import Annotated, Annotation, read_annotations
from krm_reloader.yamltext.nodes import TextError
from krm_reloader.yamltext.whole_text import WholeText


class NamingAnnotation(NamedTuple):
    """Another tool's annotation that names sources, such as Vault's `agent-configmap`.

    `switch` is the key of the annotation that turns that tool off with "false".
    """

    edition: int
    read: Callable[[Annotation, str], Iterator[Reference]]
    kind: str
    switch: str


def _one_name(annotation: Annotation, kind: str) -> Iterator[Reference]:
    if name := annotation.text.strip():
        yield Reference(kind, name, annotation.route)


def _optional_names(annotation: Annotation, kind: str) -> Iterator[Reference]:
    for entry in annotation.entries():
        namespace, _, name = entry.rpartition("/")
        yield Reference(kind, name, annotation.route, optional=True, namespace=namespace)


def _volumes(annotation: Annotation, _kind: str) -> Iterator[Reference]:
    """Istio takes volumes as JSON: a map by name, or a list."""
    try:
        documents = WholeText(annotation.text).documents()
    except TextError:
        message = (
            "is not valid JSON, so Istio's sidecar injector cannot read it; write a JSON map of "
            "volumes"
        )
        raise annotation.resource.error("field-invalid", message, annotation.route) from None
    given = documents[0].root if documents else None
    volumes = list(given.values()) if isinstance(given, dict) else given
    if isinstance(volumes, list):
        for volume in volumes:
            if isinstance(volume, dict):
                yield from in_volume(volume, annotation.route)


_VAULT, _ISTIO, _WAVE = "vault.hashicorp.com/", "sidecar.istio.io/", "wave.pusher.com/"
_VAULT_ON, _ISTIO_ON = f"{_VAULT}agent-inject", f"{_ISTIO}inject"
WAVE_OPT_IN = f"{_WAVE}update-on-config-change"

NAMING_ANNOTATIONS = {
    f"{_VAULT}agent-configmap": NamingAnnotation(2, _one_name, "ConfigMap", _VAULT_ON),
    f"{_VAULT}agent-extra-secret": NamingAnnotation(2, _one_name, "Secret", _VAULT_ON),
    f"{_VAULT}tls-secret": NamingAnnotation(2, _one_name, "Secret", _VAULT_ON),
    f"{_ISTIO}bootstrapOverride": NamingAnnotation(2, _one_name, "ConfigMap", _ISTIO_ON),
    f"{_ISTIO}userVolume": NamingAnnotation(2, _volumes, "", _ISTIO_ON),
    f"{_WAVE}extra-configmaps": NamingAnnotation(2, _optional_names, "ConfigMap", WAVE_OPT_IN),
    f"{_WAVE}extra-secrets": NamingAnnotation(2, _optional_names, "Secret", WAVE_OPT_IN),
}


def annotation_references(annotated: Annotated, edition: Edition) -> Iterator[Reference]:
    """Yield the references that one map of annotations makes."""
    for key in sorted(NAMING_ANNOTATIONS.keys() & annotated.values.keys()):
        row = NAMING_ANNOTATIONS[key]
        if annotated.values.get(row.switch) != "false" and edition.allows(row.edition):
            for reference in row.read(read_annotations([annotated], [key])[key], row.kind):
                yield reference._replace(is_annotation=True)
