"""Give a reason for each field that differs. Show a value only if it cannot be a password."""

from dataclasses import replace

from krm_reloader.manifests.quantities import Quantity
from krm_reloader.plan.apiserver.apply import Update, is_source
from krm_reloader.plan.apiserver.differences import Difference
from krm_reloader.plan.apiserver.normalize import KeyedList
from krm_reloader.plan.reasons import KEY_MAPS, Rank, Reason, Verb, Why, choose_verb
from krm_reloader.plan.restarts.cosmetic import CosmeticFields
from krm_reloader.plan.restarts.source_edits import are_ciphertext, describe_keys
from krm_reloader.regex import regex
from krm_reloader.stamping.sources.source import Source
from krm_reloader.yamltext.secret_text import has_secret

_CONTENT = [("data", None), ("binaryData", None)]
_SEALED = [("spec", "encryptedData", None)]
_CRD_SCHEMA = [("spec", "versions", None, "schema")]
_SHOWN_FIELDS = {
    *((parent, "image") for parent in ("containers", "initContainers")),
    *((parent, "type") for parent in ("strategy", "updateStrategy")),
    ("spec", "replicas"),
    ("rollingUpdate", "partition"),
}
# In a custom resource, these fields are shown if they look like an image or a version.
_IMAGE_FIELDS = {"image", "imageName", "semver", "tag", "targetRevision", "version"}
_IMAGE = regex(r"(?:[a-z0-9][-\w./:]*:)?v?[0-9]+(?:\.[0-9x]+)*(?:[-+][-\w.+]*)?(?:@sha256:\w+)?")


def describe_field(difference: Difference, is_cosmetic: bool) -> Reason:
    """Return the reason for one field."""
    route, old, new = difference
    if _may_show_values(difference):
        reason = Why.VALUE(Rank.VALUE, field=route, old=old, new=new)
    else:
        is_reordered = isinstance(old, KeyedList) and isinstance(new, KeyedList)
        verb = Verb.REORDERED if is_reordered else choose_verb(old, new)
        reason = Why.FIELD(
            Rank.METADATA if "metadata" in route else Rank.FIELD, field=route, verb=verb
        )
    if reason.rank is not Rank.METADATA and route[-1] in ("image", "imageName", "tag", "version"):
        reason = replace(reason, rank=Rank.IMAGE)
    return replace(reason, rank=Rank.COSMETIC) if is_cosmetic else reason


def _may_show_values(difference: Difference) -> bool:
    names, values = difference.field_names, (difference.old, difference.new)
    is_image = (
        names[-1] in _IMAGE_FIELDS
        and names[0] == "spec"
        and KEY_MAPS.union(["env"]).isdisjoint(names)
        and all(isinstance(value, str) and _IMAGE.fullmatch(value) for value in values)
    )
    shown_type = str if is_image or names[-2:] in _SHOWN_FIELDS else Quantity
    return all(isinstance(value, shown_type) for value in values) and not has_secret(values)


def describe_object(update: Update, cosmetic: CosmeticFields) -> list[Reason]:
    """Return the reasons for an object that is not a workload."""
    keys: dict[str, Verb] = {}
    in_schema, reasons = [], []
    for difference in update.differences:
        if is_source(update.new) and difference.is_under(_CONTENT):
            key = str(difference.route[1])
            # A key that moves between data and binaryData is both removed and added.
            keys[key] = Verb.CHANGED if key in keys else choose_verb(difference.old, difference.new)
        elif update.new.kind == "CustomResourceDefinition" and difference.is_under(_CRD_SCHEMA):
            in_schema.append(difference.route)
        elif not difference.is_same_amount:
            reasons.append(describe_field(difference, difference.route in cosmetic))
    if keys:
        reasons += _describe_content(update, keys, cosmetic)
    elif update.new.kind == "SealedSecret":
        found = [item for item in update.differences if item.route not in cosmetic]
        if found and all(item.is_under(_SEALED) and item.old and item.new for item in found):
            reasons.append(Why.ONLY_CIPHERTEXT())
    if in_schema:
        kind = Why.SCHEMA_FIELDS if len(in_schema) > 1 else Why.SCHEMA_FIELD
        rank = Rank.COSMETIC if all(map(cosmetic.is_ignored, in_schema)) else Rank.FIELD
        reasons.append(kind(rank, count=len(in_schema), field=in_schema[0]))
    return reasons


def _describe_content(
    update: Update, keys: dict[str, Verb], cosmetic: CosmeticFields
) -> list[Reason]:
    old, new = (Source(resource.kind, resource) for resource in (update.old, update.new))
    reasons = []
    for rank, is_ignored in ((Rank.CONFIG, False), (Rank.COSMETIC, True)):
        some = {key: keys[key] for key in sorted(keys) if cosmetic.ignores_key(key) == is_ignored}
        reasons += [replace(reason, rank=rank) for reason in describe_keys(old, new, some, 0)]
    return [*reasons, Why.ONLY_CIPHERTEXT()] if are_ciphertext(old, new, keys) else reasons
