"""ExternalSecrets in the shapes that real repositories have, and a store that serves them."""

import json
from typing import NamedTuple

from krm_reloader.manifests.reading import Manifest
from krm_reloader.repo.rotation.external_secret import choose_hash_inputs
from krm_reloader.repo.rotation.secret_patch import add_hash, list_additions
from krm_reloader.yamltext.scalars import typed
from tests.support.objects import dump, thing

API = "external-secrets.io/v1"
HASH_KEY = "KRM_RELOADER_HASH"
WATCH = {"reconcile.fluxcd.io/watch": "Enabled"}
FIELDS = {"user": "shop", "password": "hunter2", "note": "n", "tls.crt": "c", "tls.key": "k"}
# The keys of the ConfigMap and of the Secret that are named `templates`.
TEMPLATES = {"url": "db://{{ .user }}:{{ .password }}@db", "pairs": "PASS: {{ .password }}"}
EXTRACT = [{"extract": {"key": "db"}}]
PASSWORD = [{"secretKey": "password", "remoteRef": {"key": "db", "property": "password"}}]
OWN_DATA = {"data": {"PASSWORD": "{{ .password }}"}}


def external_secret(name="db", template=None, *, target=(), metadata=(), api=API, **spec):
    """By default, one that copies every field of the store's item `db`."""
    target = {**dict(target), **({} if template is None else {"template": template})}
    spec = {
        "secretStoreRef": {"name": "store"},
        **({} if "data" in spec else {"dataFrom": EXTRACT}),
        **({"target": target} if target else {}),
        **spec,
    }
    return thing(api, "ExternalSecret", name, spec=spec, **dict(metadata))


def store(name="store", **items):
    """A store of the operator's `fake` provider, which needs no network."""
    data = [{"key": key, "value": json.dumps(value)} for key, value in items.items()]
    return thing(API, "SecretStore", name, spec={"provider": {"fake": {"data": data}}})


def template_from(field, key, **item):
    return {"templateFrom": [{field: {"name": "templates", "items": [{"key": key, **item}]}}]}


class Shape(NamedTuple):
    """An ExternalSecret, and the fields that its hash covers (None for all)."""

    data: dict
    fields: set | None = None
    is_wider: bool = False


def _shape(template=None, fields=None, is_wider=False, **more):
    return Shape(external_secret("db", template, **more), fields, is_wider)


_METADATA = {"labels": {"team": "shop", "on": "true"}, "annotations": {"note": "{{ .user }} $5"}}
_REWRITE = [{**EXTRACT[0], "rewrite": [{"regexp": {"source": "(.*)", "target": "db_$1"}}]}]
_CONDITIONAL = '{{ .password }}{{ if eq .user "root" }}{{ .absent }}{{ end }}'
SHAPES = {
    "data": _shape(data=PASSWORD),
    "data-from": _shape(),
    "rewrite": _shape(dataFrom=_REWRITE),
    "rewrite-and-template": _shape(
        {"data": {"P": "{{ .db_password }}"}}, {"db_password"}, dataFrom=_REWRITE
    ),
    "inherited-metadata": _shape(metadata=_METADATA),
    "orphan": _shape(target={"creationPolicy": "Orphan"}),
    "empty-template": _shape({}, metadata=_METADATA),
    "metadata-template": _shape({"metadata": {"labels": {"user": "{{ .user }}"}}}),
    "own-watch-label": _shape({"metadata": {"labels": WATCH}}),
    "tls": _shape({"type": "kubernetes.io/tls"}),
    "tls-replace": _shape({"type": "kubernetes.io/tls", "mergePolicy": "Replace"}),
    "docker": _shape(
        {
            "type": "kubernetes.io/dockerconfigjson",
            "data": {".dockerconfigjson": '{"auths":{"a":{"password":{{ .password | quote }}}}}'},
        },
        {"password"},
    ),
    "replace": _shape({**OWN_DATA, "engineVersion": "v2"}, {"password"}, metadata=_METADATA),
    "merge": _shape({**OWN_DATA, "mergePolicy": "Merge"}),
    "absent-field": _shape({"data": {"P": _CONDITIONAL}}, {"password", "user", "absent"}),
    "index": _shape(
        {"data": {"P": '{{ index . "tls.key" }}{{ $.password }}'}}, {"tls.key", "password"}
    ),
    "whole-data": _shape({"data": {"all.json": "{{ toJson . }}"}}, is_wider=True),
    "from-config-map": _shape(template_from("configMap", "url"), {"user", "password"}),
    "from-pairs": _shape(
        template_from("configMap", "pairs", templateAs="KeysAndValues"), {"password"}
    ),
    "from-secret": _shape(template_from("secret", "url"), is_wider=True),
    "from-literal": _shape({"templateFrom": [{"literal": TEMPLATES["pairs"]}]}, {"password"}),
    "labels-from-literal": _shape(
        {**OWN_DATA, "templateFrom": [{"target": "Labels", "literal": "user: {{ .user }}"}]},
        {"password"},
    ),
}


def read(data):
    (resource,) = Manifest(dump(data), "secret.yaml").resources()
    return resource


def hash_inputs(data, templates=TEMPLATES, **options):
    encoded = {key: text.encode() for key, text in templates.items()}
    return choose_hash_inputs(read(data), lambda kind, name: encoded, **options)


def with_hash(data):
    """Return an ExternalSecret as it is once it is patched."""
    resource = read(data)
    return typed(add_hash(resource.data, list_additions(resource, resource, hash_inputs(data))))
