"""Decide whether an ExternalSecret can write a hash of its data, and what the hash covers."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

from krm_reloader.kinds.paths import find, parse_path
from krm_reloader.kinds.producers import HASH_KEY
from krm_reloader.manifests import fields
from krm_reloader.manifests.fields import Data
from krm_reloader.manifests.resource import Resource
from krm_reloader.regex import regex
from krm_reloader.repo.rotation.go_template import find_fields, find_functions
from krm_reloader.repo.rotation.reasons import CannotFollowError
from krm_reloader.stamping.hashes import combined_hash, content_hash
from krm_reloader.yamltext.nodes import value_at
from krm_reloader.yamltext.secret_text import has_secret, reveal

TEMPLATE = ("spec", "target", "template")

# Returns the keys of the ConfigMap or Secret that `templateFrom` names, given its kind and name.
ReadTemplates = Callable[[str, str], Mapping[str, bytes]]

_TARGET = TEMPLATE[:2]
_API_VERSIONS = ("external-secrets.io/v1", "external-secrets.io/v1beta1")
_DURATION = regex(r"(?:(?:\d+(?:\.\d*)?|\.\d+)(?:ns|us|µs|ms|s|m|h))+")
_HASH_TEMPLATE = regex(r'sha256-\{\{ printf "([0-9a-f]{16}) %x" (\.|\(list.*\)) \| sha256sum')
_GENERATING_FUNCTION = regex(r"rand[A-Z]\w*|gen[A-Z]\w*|uuidv4|shuffle|now|ago")
# Such a name needs no escaping for Go or for Flux, and does not stand for an encrypted variable.
_PLAIN_FIELD = regex(r"(?a)(?!.*sops\b)[\w ./:@-]+")


class HashInputs(NamedTuple):
    """What the hash covers: these fetched `fields` (None for all) and a digest of the template.

    With `is_wider`, the hash may cover fields that never reach the Secret.
    """

    fields: frozenset[str] | None
    digest: str
    is_wider: bool = False


class _Template(NamedTuple):
    """One Go template that gives the Secret data. `name` says where the text comes from."""

    name: str
    text: str
    is_secret: bool = False


def write_hash_template(inputs: HashInputs) -> str:
    """Return the Go template for the hash. It holds no `$`, which Flux could substitute.

    `%x` keeps every byte, where `toJson` would replace those that are not UTF-8. `index` gives ""
    for a field that was not fetched, where `.name` would fail the whole template.

    >>> print(write_hash_template(HashInputs(frozenset(["user"]), "0123456789abcdef")))
    sha256-{{ printf "0123456789abcdef %x" (list (index . "user")) | sha256sum }}
    """
    data = "."
    if inputs.fields is not None:
        data = "(list" + "".join(f' (index . "{name}")' for name in sorted(inputs.fields)) + ")"
    return f'sha256-{{{{ printf "{inputs.digest[:16]} %x" {data} | sha256sum }}}}'


def read_hash_template(text: str) -> HashInputs | None:
    """Undo `write_hash_template`, or return None for a template that is the user's."""
    found = _HASH_TEMPLATE.match(text)
    if not found:
        return None
    named = None if found[2] == "." else frozenset(found[2].split('"')[1::2])
    return HashInputs(named, found[1])


def rotates_by_itself(external_secret: Resource) -> bool:
    """Say whether the operator can change the Secret's data with no commit."""
    with external_secret.checked():
        spec = fields.mapping(external_secret.data, "spec", ())
        is_immutable = fields.flag(fields.mapping(spec, "target", ("spec",)), "immutable", _TARGET)
        interval = fields.text(spec, "refreshInterval", ("spec",))
        is_zero = re.fullmatch(r"0|(?:0+[a-z]{1,2})+", interval)
        return not (
            is_immutable or is_zero or spec.get("refreshPolicy") in ("CreatedOnce", "OnChange")
        )


def name_secret(external_secret: Resource) -> str:
    """Return the name of the Secret."""
    return str(value_at(external_secret.data, (*_TARGET, "name")) or external_secret.name)


def may_write_nothing(external_secret: Resource) -> bool:
    """Say whether the Secret may be absent although the ExternalSecret is ready."""
    data = external_secret.data
    policy = value_at(data, (*_TARGET, "deletionPolicy"))
    return policy == "Delete" or bool(find(data, parse_path("spec.dataFrom[].find")))


def has_data_template(template: Data) -> bool:
    """Say whether a template replaces the fetched fields, unless its `mergePolicy` is Merge."""
    return bool(template.get("data") or template.get("templateFrom"))


def list_secret_keys(external_secret: Resource) -> set[str] | None:
    """Return the keys of the Secret, or None if only the store knows them."""
    data = external_secret.data
    template = value_at(data, TEMPLATE) or {}
    copies_fields = template.get("mergePolicy") == "Merge" or not has_data_template(template)
    if template.get("templateFrom") or (copies_fields and value_at(data, ("spec", "dataFrom"))):
        return None
    fetched = find(data, parse_path("spec.data[].secretKey")) if copies_fields else ()
    return {*(template.get("data") or ()), *(str(key) for _, key in fetched)}


def choose_hash_inputs(
    external_secret: Resource,
    read_templates: ReadTemplates,
    has_variables: Callable[[], bool] = bool,
) -> HashInputs:
    """Return what the hash must cover, or raise `CannotFollowError`.

    `external_secret` is the object as Flux applies it. `has_variables` says whether a `${NAME}`
    that is left in its templates stands for a value that Git does not hold.
    """
    with external_secret.checked():
        spec = fields.mapping(external_secret.data, "spec", ())
        target = fields.mapping(spec, "target", ("spec",))
        template = fields.mapping(target, "template", _TARGET)
        _check_policies(external_secret, spec, target)
        _check_format(external_secret, target, template)
        templates = list(_list_templates(template, read_templates))
        settings = {key: fields.text(template, key, TEMPLATE) for key in ("type", "mergePolicy")}
    for _, text, is_secret in templates:
        if generating := sorted(
            filter(_GENERATING_FUNCTION.fullmatch, find_functions(reveal(text)))
        ):
            name = "a random function" if is_secret or has_secret(text) else generating[0]
            raise CannotFollowError("random-template", name)
    if has_variables() and any("${" in text for _, text, _ in templates):
        raise CannotFollowError("template-variable")
    copies_fields = settings["mergePolicy"] == "Merge" or not has_data_template(template)
    content = {name: text.encode() for name, text, _ in templates}
    content |= {"type": (settings["type"] or "Opaque").encode(), "merge": b"%d" % copies_fields}
    named = None if copies_fields else _find_named_fields(templates)
    return HashInputs(named, content_hash(content), is_wider=named is None and not copies_fields)


def combine_hash_inputs(all_inputs: Iterable[HashInputs]) -> HashInputs:
    """Return one hash's inputs for an ExternalSecret that several apps build from one file."""
    distinct = set(all_inputs)
    named = [inputs.fields for inputs in distinct if inputs.fields is not None]
    return HashInputs(
        frozenset().union(*named) if len(named) == len(distinct) else None,
        combined_hash(("template", inputs.digest) for inputs in distinct),
        any(inputs.is_wider for inputs in distinct),
    )


def _check_policies(external_secret: Resource, spec: Data, target: Data) -> None:
    for field in ("data", "dataFrom"):
        for _, entry in fields.mappings(spec, field, ("spec",)):
            if value_at(entry, ("sourceRef", "generatorRef")) is not None:
                raise CannotFollowError("generator")
    policy = fields.text(spec, "refreshPolicy", ("spec",)) or "Periodic"
    interval = fields.text(spec, "refreshInterval", ("spec",)) or "1h"
    if external_secret.is_encrypted:
        raise CannotFollowError("not-patchable", "fields that SOPS encrypted")
    if policy != "Periodic":
        raise CannotFollowError("not-refreshed", f"refreshPolicy: {policy}")
    if not _DURATION.fullmatch(interval) or not re.search("[1-9]", interval):
        raise CannotFollowError("not-refreshed", f"refreshInterval: {interval}")
    if fields.text(target, "immutable", _TARGET).lower() not in ("", "false"):
        raise CannotFollowError("immutable")
    creation = fields.text(target, "creationPolicy", _TARGET) or "Owner"
    if creation not in ("Owner", "Orphan"):
        raise CannotFollowError("merged", creation)


def _check_format(external_secret: Resource, target: Data, template: Data) -> None:
    """Refuse what the operator handles in another way. Engine v1 has no `sha256sum`."""
    engine = fields.text(template, "engineVersion", TEMPLATE) or "v2"
    policy = fields.text(template, "mergePolicy", TEMPLATE) or "Replace"
    keys = [key for _, key in find(external_secret.data, parse_path("spec.data[].secretKey"))]
    keys += fields.mapping(template, "data", TEMPLATE)
    faults = {
        f"apiVersion: {external_secret.api_version}": (
            external_secret.api_version not in _API_VERSIONS
        ),
        f"engineVersion: {engine}": engine != "v2",
        f"mergePolicy: {policy}": policy not in ("Replace", "Merge"),
        "a target.manifest": target.get("manifest") is not None,
        f"its own key {HASH_KEY}": HASH_KEY in keys,
    }
    for detail, is_found in faults.items():
        if is_found:
            raise CannotFollowError("not-patchable", detail)


def _list_templates(template: Data, read_templates: ReadTemplates) -> Iterator[_Template]:
    """Yield the templates for the Secret's data. No pod reads its labels or annotations."""
    data = fields.mapping(template, "data", TEMPLATE)
    for key in data:
        yield _Template(f"data/{key}", fields.text(data, key, (*TEMPLATE, "data")))
    for at, entry in fields.mappings(template, "templateFrom", TEMPLATE):
        if (fields.text(entry, "target", at) or "Data").lower() != "data":
            continue
        place = f"templateFrom/{at[-1]}/{fields.text(entry, 'valuesDecodingStrategy', at)}"
        if literal := fields.text(entry, "literal", at):
            yield _Template(f"{place}/literal", literal)
        for kind, field in (("ConfigMap", "configMap"), ("Secret", "secret")):
            reference = fields.mapping(entry, field, at)
            name = fields.text(reference, "name", (*at, field))
            for item_at, item in fields.mappings(reference, "items", (*at, field)):
                key = fields.text(item, "key", item_at)
                value = read_templates(kind, name).get(key)
                if value is None:
                    raise CannotFollowError("template-unseen", f"{kind} {name}")
                scope = fields.text(item, "templateAs", item_at) or "Values"
                text = value.decode(errors="backslashreplace")
                yield _Template(f"{place}/{kind}/{scope}/{key}", text, kind == "Secret")


def _find_named_fields(templates: list[_Template]) -> frozenset[str] | None:
    """Return the fields that the templates name. A Secret's text is never copied into a patch."""
    named: set[str] = set()
    for _, text, is_secret in templates:
        found = None if is_secret or has_secret(text) else find_fields(text)
        if found is None or not all(map(_PLAIN_FIELD.fullmatch, found)):
            return None
        named |= found
    return frozenset(named)
