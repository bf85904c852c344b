"""A HelmRelease's stamps are one post-renderer entry, found without its chart."""

import hmac

import pytest

from tests.support.objects import (
    Run,
    config_map,
    dump,
    error_of,
    load,
    secret,
    sha,
    stamps_in,
    template,
    thing,
    workload,
)
from tests.support.programs import cli, run, write_tree

CFG, SEC = "configmap.krm-reloader.dev/cfg", "secret.krm-reloader.dev/sec"
HASH = sha({"a": "1"})
AUTO = {"reloader.stakater.com/auto": "true"}
USES_CFG = {"envFrom": [{"configMapRef": {"name": "cfg"}}]}
OWN = {"kustomize": {"images": [{"name": "app", "newTag": "2"}]}}


def release(values=USES_CFG, *, name="shop", annotations=None, namespace=None, **spec):
    spec = {"chartRef": {"kind": "OCIRepository", "name": "chart"}, "values": values, **spec}
    metadata = {"annotations": annotations, "namespace": namespace}
    return thing("helm.toolkit.fluxcd.io/v2", "HelmRelease", name, spec=spec, **metadata)


def entry_stamps(stamped):
    entries = stamped["spec"].get("postRenderers") or [{"kustomize": {}}]
    patches = entries[-1]["kustomize"].get("patches", [])
    return stamps_in([load(patch["patch"]) for patch in patches])


def stamps(*objects, **settings):
    return entry_stamps(Run(*objects, edition=2, **settings).last)


def test_helm_and_kustomize_put_the_stamp_on_all_but_the_job(tmp_path):
    pods = template()
    chart = {
        "chart/Chart.yaml": "apiVersion: v2\nname: shop\nversion: 1.0.0\n",
        "chart/templates/all.yaml": dump(
            workload(pods, name="web"),
            workload(pods, name="db", kind="StatefulSet"),
            workload(pods, name="migrate", kind="Job", api_version="batch/v1"),
        ),
    }
    rendered = run("helm", "template", write_tree(tmp_path, chart) / "chart").stdout

    def post_rendered(given):
        entry = Run(config_map(), given, edition=2).last["spec"]["postRenderers"][-1]
        kustomization = dump({"resources": ["all.yaml"], **entry["kustomize"]})
        write_tree(tmp_path, {"post/all.yaml": rendered, "post/kustomization.yaml": kustomization})
        built = load(run("kustomize", "build", tmp_path / "post").stdout)
        return {(o["kind"], o["metadata"]["name"]): stamps_in(o) for o in built}

    assert post_rendered(release()) == {
        ("Deployment", "web"): {CFG: HASH},
        ("StatefulSet", "db"): {CFG: HASH},
        ("Job", "migrate"): {},
    }
    narrowed = post_rendered(release(annotations={"krm-reloader.dev/workloads": "w.*|other"}))
    assert [name for (_, name), found in narrowed.items() if found] == ["web"]


@pytest.mark.parametrize("own", [[], [OWN]])
def test_the_entry_goes_with_the_sources_name_and_the_users_stay(own):
    spec = {"postRenderers": own} if own else {}
    stamped = Run(config_map(), release(**spec), edition=2)
    assert stamped.last["spec"]["postRenderers"][:-1] == own
    without = stamped.text.replace("name: cfg\n  postR", "name: other\n  postR")
    expected = release({"envFrom": [{"configMapRef": {"name": "other"}}]}, **spec)
    assert Run(without, edition=2).last == expected


def test_an_edit_updates_the_entry_and_moves_it_behind_the_users():
    stamped = Run(config_map(), release(), edition=2).last
    stamped["spec"]["postRenderers"].append(OWN)
    again = Run(config_map(data={"a": "2"}), stamped, edition=2).last
    assert again["spec"]["postRenderers"][:-1] == [OWN]
    assert entry_stamps(again) == {CFG: sha({"a": "2"})}


def test_an_entry_of_ours_that_the_user_added_to_is_the_users():
    stamped = Run(config_map(), release(), edition=2).last
    stamped["spec"]["postRenderers"][0]["kustomize"] |= OWN["kustomize"]
    again = Run(config_map(data={"a": "2"}), stamped, edition=2).last
    assert again["spec"]["postRenderers"][:-1] == stamped["spec"]["postRenderers"]


def test_a_source_that_leaves_the_input_keeps_its_stamp():
    again = Run(Run(config_map(), release(), edition=2).last, edition=2)
    assert (again.unchanged, again.codes) == (True, ["source-missing"])


@pytest.mark.parametrize(
    ("text", "spec", "source"),
    [
        ("{{ .Release.Name }}-env", {}, config_map("shop-env", namespace="flux")),
        ("{{.Release.Name}}", {"releaseName": "web"}, config_map("web", namespace="flux")),
        ("{{- .Release.Namespace }}", {}, config_map("flux", namespace="flux")),
        ("{{ .Release.Name }}", {"targetNamespace": "a"}, config_map("a-shop", namespace="a")),
    ],
)
def test_the_releases_name_and_namespace_are_filled_in(text, spec, source):
    found = stamps(source, release({"existing": text}, namespace="flux", **spec))
    assert found == {f"configmap.krm-reloader.dev/{source['metadata']['name']}": HASH}


def test_only_the_namespace_of_the_pods_counts():
    given = release(namespace="flux", targetNamespace="shop")
    assert stamps(config_map(namespace="flux"), given) == {}


def test_values_from_is_searched_and_needs_no_stamp():
    values = config_map("values", {"values.yaml": "db: {secret: sec}\nfile: cfg\n"})
    reads = [{"kind": "ConfigMap", "name": "values"}]
    found = stamps(values, config_map(), secret(), release({"file": "none"}, valuesFrom=reads))
    assert list(found) == [SEC]
    one = [{"kind": "ConfigMap", "name": "values", "valuesKey": "k", "targetPath": "a.b"}]
    assert stamps(
        config_map("values", {"k": "cfg"}), config_map(), release({}, valuesFrom=one)
    ) == {CFG: HASH}


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (release(), {}),
        (release(annotations=AUTO), {CFG: HASH}),
        (release({**USES_CFG, "controllers": {"a": {"annotations": AUTO}}}), {CFG: HASH}),
        (release({"a": {"configmap.reloader.stakater.com/reload": "c.*"}}), {CFG: HASH}),
        (release({**USES_CFG, **AUTO}, annotations={"reloader.stakater.com/auto": "false"}), {}),
    ],
)
def test_annotations_count_on_the_object_and_in_its_values(given, expected):
    assert stamps(config_map(), given, autoReloadAll=False) == expected


@pytest.mark.parametrize("strategy", ["env-vars", "last-reloaded-from"])
def test_stamps_are_annotations_and_can_be_keyed(strategy):
    found = stamps(secret(), release({"s": "sec"}), strategy=strategy, hmac=True, hmac_key=b"k")
    assert found == {SEC: hmac.digest(b"k", b"8:password,7:hunter2,", "sha256").hex()}


def test_a_reload_annotation_with_a_typo_gets_the_nearest_name():
    values = {"podAnnotations": {"secret.reloader.stakater.com/reload": "shop-secrets"}}
    warned = Run(secret("shop-secret"), release(values), edition=2)
    (missing,) = [result for result in warned.results if result.code == "source-missing"]
    assert missing.message.endswith('did you mean "shop-secret"?')
    assert missing.field == 'spec.values.podAnnotations["secret.reloader.stakater.com/reload"]'


def test_a_bad_pattern_of_workloads_is_an_error():
    given = dump(release(annotations={"krm-reloader.dev/workloads": "("}))
    assert "is not a valid regular expression" in error_of(given, {"edition": 2})


def test_edition_1_only_warns():
    old = Run(config_map(), release())
    assert (old.unchanged, old.codes) == (True, ["edition-outdated"])
    assert "HelmRelease/shop would gain a stamp for ConfigMap cfg" in old.warnings[0]
    assert Run(config_map(), release(values="not a map")).results == ()


def test_check_sees_a_stale_stamp_and_a_changed_pattern():
    stamped = Run(config_map(), release(), edition=2).text
    cli("check", "--edition=2", stdin=stamped)
    assert (
        "stale stamp for ConfigMap cfg"
        in cli("check", "--edition=2", stdin=stamped.replace("a: '1'", "a: '2'"), code=3).stdout
    )
    narrowed = "  name: shop\n  annotations: {krm-reloader.dev/workloads: web}\n"
    cli("check", "--edition=2", stdin=stamped.replace("  name: shop\n", narrowed), code=3)


@pytest.mark.parametrize("spec", [{}, {"postRenderers": [OWN]}])
def test_patches_keep_the_users_post_renderers(tmp_path, spec):
    text = dump(config_map(), release(**spec))
    patches = cli("stamp", "--edition=2", "--output=patches", stdin=text).stdout
    files = {"all.yaml": text, "kustomization.yaml": f"resources: [all.yaml]\n{patches}"}
    built = load(run("kustomize", "build", write_tree(tmp_path, files)).stdout)
    assert built[-1]["spec"]["postRenderers"][:-1] == spec.get("postRenderers", [])
    assert entry_stamps(built[-1]) == {CFG: HASH}
    assert Run(*built, edition=2).unchanged


def test_one_workloads_exclusion_does_not_outweigh_anothers_request():
    exclude = {"annotations": {"configmaps.exclude.reloader.stakater.com/reload": "cfg"}}
    assert stamps(config_map(), release({**USES_CFG, "worker": exclude})) == {}
    both = {**USES_CFG, "main": {"annotations": AUTO}, "worker": exclude}
    assert stamps(config_map(), release(both)) == {CFG: HASH}


@pytest.mark.parametrize(
    ("text", "literal", "is_used"),
    [
        ("cfg\n", False, True),
        ("'cfg'", False, True),
        ('"cfg"', False, True),
        ("{other,cfg}", False, True),
        ("{cfg}", False, True),
        ("other,more.name=cfg", False, True),
        ("other\\,cfg", False, False),
        ("'cfg'", True, False),
    ],
)
def test_a_value_for_a_target_path_is_read_as_helms_set_flag(text, literal, is_used):
    entry = {"kind": "ConfigMap", "name": "names", "valuesKey": "a", "targetPath": "a"}
    spec = {"interval": "1h", "valuesFrom": [{**entry, "literal": literal}]}
    user = thing("helm.toolkit.fluxcd.io/v2", "HelmRelease", "web", spec=spec)
    run = Run(config_map(), config_map("names", {"a": text}), user, edition=2)
    assert ("configmap.krm-reloader.dev/cfg" in run.text) == is_used
