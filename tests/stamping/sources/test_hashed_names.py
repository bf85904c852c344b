"""Edition 3 gives no stamp to a source that kustomize renames with each edit."""

import pytest

from krm_reloader import pipeline
from krm_reloader.stamping.provenance import Provenance
from tests.support.objects import (
    Run,
    config_map,
    container,
    dump,
    exec_config,
    key_ref,
    load,
    stamps_in,
    template,
    workload,
)
from tests.support.programs import kustomize_build, run, write_tree
from tests.support.reporting import loaded

# What kustomize 5 makes of `LEVEL=info`, and of `LEVEL=info` with `HOST=${HOST}`.
NAME, WITH_VARIABLE = "web-2748f727mg", "web-mmkkc67fcb"
FILES = {
    "text": 'a <b> & "c" \\ \t\x08\x0c \u2028 é 😀\r\n\n',
    "long": "0123456789" * 40,
    "number": "010",
    "empty": "",
    "binary": b"\xff\x00" * 100,
}


def user(name, **more):
    return workload(template(container(config_maps=[name])), **more)


def generators(folder, **more):
    names = {f"{file}-only": [file] for file in FILES} | {"all": list(FILES)}
    listed = [{"name": name, "files": files} for name, files in names.items()]
    kustomization = {
        "resources": ["web.yaml"],
        "namePrefix": "prod-",
        "configMapGenerator": listed,
        "secretGenerator": [*listed[:-1], {**listed[-1], "type": "example.com/own"}],
        **more,
    }
    secrets = [name for name in names if name != "empty-only"]
    web = workload(template(container(config_maps=names, secrets=secrets)))
    texts = {"web.yaml": dump(web), "kustomization.yaml": dump(kustomization)}
    return write_tree(folder, {**FILES, **texts, "stamp.yaml": dump(exec_config(edition=3))})


def test_no_source_that_real_kustomize_generates_is_stamped(tmp_path):
    built = run("kustomize", "build", generators(tmp_path)).stdout
    assert len(Run(built, edition=2).stamps) == 11
    assert Run(built, edition=3).unchanged


def test_nor_is_one_stamped_by_the_function_before_kustomize_adds_the_suffix(tmp_path):
    built = kustomize_build(generators(tmp_path, transformers=["stamp.yaml"])).stdout
    assert stamps_in(load(built)) == {}
    options = {"disableNameSuffixHash": True}
    built = kustomize_build(
        generators(tmp_path, transformers=["stamp.yaml"], generatorOptions=options)
    )
    assert len(stamps_in(load(built.stdout))) == 11


def test_raising_the_edition_removes_the_stamp():
    stamped = Run(config_map(NAME, {"LEVEL": "info"}), user(NAME), edition=2)
    assert (len(stamped.stamps), stamped.codes) == (1, [])
    assert Run(stamped.text, edition=3).text == stamped.input


def test_a_name_that_does_not_follow_the_content_is_stamped():
    assert Run(config_map(NAME, {"LEVEL": "debug"}), user(NAME), edition=3).stamps


def test_a_source_that_only_an_annotation_names_is_stamped():
    listing = user("other", annotations={"configmap.reloader.stakater.com/reload": "web"})
    assert Run(config_map(NAME, {"LEVEL": "info"}), listing, edition=3).stamps


def test_a_missing_key_is_still_reported():
    web = workload(template(container(env=[key_ref(NAME, "typo")])))
    assert Run(config_map(NAME, {"LEVEL": "info"}), web, edition=3).codes == ["key-missing"]


@pytest.mark.parametrize(
    ("host", "variable_texts", "key", "code"),
    [
        ("${HOST}", None, "HOST", ""),
        ("${HOST}", None, "LEVEL", "name-hashed"),
        ("${HOST}", {}, "HOST", "name-hashed"),
        ("a.example.com", {"HOST": "${HOST}"}, "HOST", ""),
        ("a.example.com", {"HOST": "${HOST}"}, "LEVEL", "name-hashed"),
        # As flux build prints it: nothing shows which key held the variable.
        ("a.example.com", None, "HOST", ""),
        ("a.example.com", None, "LEVEL", ""),
    ],
)
def test_a_used_key_with_a_flux_variable_is_stamped(host, variable_texts, key, code):
    source = config_map(WITH_VARIABLE, {"LEVEL": "info", "HOST": host})
    web = workload(template(container(env=[key_ref(WITH_VARIABLE, key)])))
    resources, settings = loaded(source, web, edition=3)
    provenance = {resources[0]: Provenance(variable_texts=variable_texts)}
    (found,) = pipeline.run(resources, settings, provenance=provenance).workloads[0].dependencies
    assert (found.code, bool(found.hashes)) == (code, not code)
