"""What a run does with the caller's knowledge of which chart made an object."""

import pytest

from krm_reloader import pipeline
from krm_reloader.reports.explain import explain
from krm_reloader.stamping.provenance import Provenance
from tests.support.objects import config_map, sha, template, workload
from tests.support.reporting import AUTO, helm_release, loaded

LOCAL, FETCHED = Provenance("shop/web"), Provenance("shop/web", is_chart_fetched=True)
CHECKSUM = {"checksum/config": "0123456789abcdef" * 4}
MATCHED = config_map(annotations={"reloader.stakater.com/match": "true"})


def explained(source, user, of_source, of_user, **settings):
    resources, settings = loaded(source, user, **{"edition": 3, **settings})
    provenance = dict(zip(resources, (of_source, of_user), strict=True))
    outcome = pipeline.run(resources, settings, provenance=provenance)
    return explain(outcome, settings)


def decided(*arguments, **settings):
    return explained(*arguments, **settings).workloads[0]


def dependency(*arguments, **settings):
    return decided(*arguments, **settings).sources[0].dependency


@pytest.mark.parametrize(
    ("chart", "on_pods", "code", "has_checksum"),
    [
        (FETCHED, {}, "left-to-chart", False),
        (FETCHED, CHECKSUM, "left-to-chart", True),
        (LOCAL, CHECKSUM, "left-to-chart", True),
        (LOCAL, {"cilium.io/cilium-configmap-checksum": "ab" * 32}, "left-to-chart", True),
        (LOCAL, {}, "", False),
        (LOCAL, {"vault.hashicorp.com/role": "deadbeef"}, "", False),
        (LOCAL, {"checksum/config": "none"}, "", False),
        (LOCAL, {"configmap.krm-reloader.dev/hash": "ab" * 32}, "", False),
        (FETCHED, AUTO, "", False),
        (FETCHED, {"configmap.reloader.stakater.com/reload": "cfg"}, "", False),
        (FETCHED, {"reloader.stakater.com/search": "true"}, "left-to-chart", False),
        (FETCHED, {"reloader.stakater.com/auto": "false"}, "opted-out", False),
    ],
)
def test_a_charts_own_source_is_left_to_the_chart(chart, on_pods, code, has_checksum):
    found = dependency(config_map(), workload(template(annotations=on_pods)), chart, chart)
    assert (found.code, found.has_checksum, bool(found.hashes)) == (code, has_checksum, not code)


def test_a_search_asks_for_a_source_that_has_the_match_annotation():
    user = workload(annotations={"reloader.stakater.com/search": "true"})
    assert dependency(MATCHED, user, FETCHED, FETCHED).state == "tracked"


def test_the_code_is_the_same_without_auto_reload_all():
    found = dependency(config_map(), workload(), FETCHED, FETCHED, autoReloadAll=False)
    assert found.code == "left-to-chart"


@pytest.mark.parametrize("of_source", [Provenance(), FETCHED._replace(chart="shop/other")])
def test_a_source_from_git_or_from_another_chart_is_tracked(of_source):
    assert dependency(config_map(), workload(), of_source, FETCHED).state == "tracked"


def test_edition_2_tracks_a_charts_own_source():
    assert dependency(config_map(), workload(), FETCHED, FETCHED, edition=2).state == "tracked"


def test_a_source_keeps_its_provenance_when_a_config_file_rule_rewrites_it():
    rule = {"configMap": "cfg", "key": "a.yaml", "set": {"b": 2}}
    source = config_map(data={"a.yaml": "b: 1\n"})
    found = dependency(source, workload(), FETCHED, FETCHED, configFiles=[rule])
    assert found.code == "left-to-chart"


def in_release(annotations):
    release = helm_release()
    release["metadata"]["annotations"] = annotations
    return FETCHED._replace(release=loaded(release)[0][0])


@pytest.mark.parametrize(
    ("annotations", "code"),
    [
        (AUTO, ""),
        ({**AUTO, "krm-reloader.dev/workloads": "api|web"}, ""),
        ({**AUTO, "krm-reloader.dev/workloads": "we|db"}, "not-opted-in"),
        ({**AUTO, "configmaps.exclude.reloader.stakater.com/reload": "cfg"}, "exclude-annotation"),
        ({}, "not-opted-in"),
    ],
)
def test_a_releases_annotations_count_for_its_workloads(annotations, code):
    arguments = config_map(), workload(), Provenance(), in_release(annotations)
    assert dependency(*arguments, autoReloadAll=False).code == code


def test_a_workload_is_left_alone_with_its_release():
    owned = in_release({"krm-reloader.dev/owner": "other"})
    assert decided(config_map(), workload(), LOCAL, owned).workload.skip_code == "left-alone"
    ignored = decided(
        config_map(), workload(), LOCAL, in_release({}), ignoreWorkloads=["HelmRelease/portal"]
    )
    assert ignored.workload.skip_code == "left-alone"


@pytest.mark.parametrize("order", [1, -1], ids=["source", "workload"])
def test_doubtful_content_makes_the_answer_unknown_and_moves_no_stamp(order):
    doubtful = Provenance(doubt="it depends on an encrypted value")
    report = explained(config_map(), workload(), *(doubtful, Provenance())[::order])
    sure_report = explained(config_map(), workload(), Provenance(), Provenance())
    assert (report.verdict, sure_report.verdict) == ("unknown", "yes")
    row, sure = report.workloads[0], sure_report.workloads[0]
    assert row.sources[0].pointer == ("source-doubtful", doubtful.doubt, True)
    assert row.workload.stamps == sure.workload.stamps


@pytest.mark.parametrize(("remote_name", "value"), [("cfg", "there"), ("other", "here")])
def test_a_release_with_a_kube_config_uses_the_sources_of_its_pods_cluster(remote_name, value):
    remote, _ = loaded(config_map(remote_name, {"a": "there"}))
    objects = config_map(data={"a": "here"}), workload(), helm_release(existing="cfg")
    resources, settings = loaded(*objects, edition=2)
    provenance = {resources[-1]: Provenance(pod_cluster=remote)}
    local, release = pipeline.run(resources, settings, provenance=provenance).workloads
    assert [stamp.value for stamp in release.stamps] == [sha({"a": value})]
    assert [stamp.value for stamp in local.stamps] == [sha({"a": "here"})]
