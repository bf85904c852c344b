"""The edit of an ExternalSecret. The texts here are golden vectors: users have committed them."""

import pytest

from krm_reloader.manifests.reading import Manifest
from krm_reloader.manifests.writing import write
from krm_reloader.repo.rotation.reasons import CannotFollowError
from krm_reloader.repo.rotation.secret_patch import add_hash_with_note, list_additions, remove_hash
from tests.support.external_secrets import (
    HASH_KEY,
    SHAPES,
    WATCH,
    external_secret,
    hash_inputs,
    read,
    with_hash,
)
from tests.support.objects import dump, load, sha

ALL = 'sha256-{{ printf "e8c43a80b8b4b421 %x" . | sha256sum }}'
PASSWORD = 'sha256-{{ printf "07f20785ed5c517f %x" (list (index . "password")) | sha256sum }}'
URL = (
    'sha256-{{ printf "b68ec139f927c92f %x" (list (index . "password") (index . "user"))'
    " | sha256sum }}"
)


def template_of(data):
    return data["spec"]["target"]["template"]


def edit(text, change):
    manifest = Manifest(text, "secret.yaml")
    (resource,) = manifest.resources()
    return write(manifest, [resource.with_data(change(resource))])


def add_in_place(text):
    inputs = hash_inputs(load(text)[0])
    return edit(text, lambda r: add_hash_with_note(r.data, list_additions(r, r, inputs)))


def remove_in_place(text):
    return edit(text, lambda resource: remove_hash(resource.data))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("data", {"metadata": {"labels": WATCH}, "mergePolicy": "Merge", "data": {HASH_KEY: ALL}}),
        (
            "inherited-metadata",
            {
                "metadata": {
                    "labels": {"on": "true", "team": "shop", **WATCH},
                    "annotations": {"note": '{{ "{{" }} .user }} $5'},
                },
                "mergePolicy": "Merge",
                "data": {HASH_KEY: ALL},
            },
        ),
        (
            "replace",
            {
                "engineVersion": "v2",
                "metadata": {"labels": WATCH},
                "data": {"PASSWORD": "{{ .password }}", HASH_KEY: PASSWORD},
            },
        ),
        (
            "from-config-map",
            {
                **template_of(SHAPES["from-config-map"].data),
                "metadata": {"labels": WATCH},
                "data": {HASH_KEY: URL},
            },
        ),
    ],
)
def test_golden_templates(name, expected):
    assert template_of(with_hash(SHAPES[name].data)) == expected


def test_the_digest_is_the_documented_hash():
    content = {"data/PASSWORD": "{{ .password }}", "type": "Opaque", "merge": "0"}
    assert f'"{sha(content)[:16]} %x"' in PASSWORD


def test_golden_note_in_the_users_own_file():
    note = (
        "{{/* krm-reloader added: labels metadata data template target labels:team "
        "labels:reconcile.fluxcd.io/watch mergePolicy */}}"
    )
    text = add_in_place(dump(external_secret(metadata={"labels": {"team": "shop"}})))
    assert template_of(load(text)[0])["data"] == {HASH_KEY: ALL + note}


@pytest.mark.parametrize("name", SHAPES)
def test_an_edit_of_the_users_own_file_is_removed_to_the_same_bytes(name):
    text = f"# before\n{dump(SHAPES[name].data)}# after\n"
    edited = add_in_place(text)
    assert HASH_KEY in edited
    assert remove_in_place(edited) == remove_in_place(text) == text


def test_what_the_user_adds_to_our_template_stays_and_keeps_its_meaning():
    text = add_in_place(dump(external_secret(metadata={"labels": {"team": "shop"}})))
    text = text.replace(f"{HASH_KEY}:", f"URL: db\n        {HASH_KEY}:")
    assert template_of(load(remove_in_place(text))[0]) == {
        "metadata": {"labels": {"team": "shop"}},
        "mergePolicy": "Merge",
        "data": {"URL": "db"},
    }


def copied_labels(applied, written):
    applied, written = (external_secret(metadata={"labels": x}) for x in (applied, written))
    additions = list_additions(read(applied), read(written), hash_inputs(applied))
    return {route[-1]: value for route, value in additions.items() if route[-2] == "labels"}


def test_inherited_text_is_copied_as_it_is_before_flux_substitutes_it():
    written = {"zone": "${ZONE}", "price": "$${PRICE}"}
    applied = {"zone": "sops-c423011040866ad6", "price": "${PRICE}", "common": "c"}
    assert copied_labels(applied, written) == {**written, "common": "c", **WATCH}


@pytest.mark.parametrize(
    ("applied", "written"),
    [
        ({"common": "${NOT_SUBSTITUTED}"}, {}),
        ({"a": "{{ .password }}"}, {"a": "${A}"}),
        ({"${KEY}": "a"}, {"${KEY}": "a"}),
    ],
)
def test_inherited_text_that_a_copy_would_change_is_a_reason(applied, written):
    with pytest.raises(CannotFollowError, match="metadata-not-copied"):
        copied_labels(applied, written)
