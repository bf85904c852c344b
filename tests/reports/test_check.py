import shlex

import pytest

from tests.support.objects import Run, config_map, container, dump, secret, template, workload
from tests.support.programs import cli, require, run, write_tree
from tests.support.reporting import agent, helm_release, kustomization

BOTH = workload(template(container(config_maps=["cfg"], secrets=["sec"])))
STAMPED = Run(config_map(), secret(), BOTH).last


def test_current_stamps_pass():
    done = cli("check", stdin=dump(config_map(), secret(), STAMPED))
    assert done.stdout == "Stamps are current. Workloads checked: 1.\n"


@pytest.mark.parametrize(
    ("objects", "flags", "finding"),
    [
        ([config_map(), secret(), BOTH], [], "missing stamp for ConfigMap cfg, Secret sec"),
        ([config_map(data={"a": "2"}), secret(), STAMPED], [], "stale stamp for ConfigMap cfg"),
        (
            [config_map(), secret(), STAMPED],
            ["--ignore-sources=Secret/*"],
            "stale stamp, no longer needed: STAKATER_SEC_SECRET",
        ),
        (
            [config_map(), secret(), STAMPED],
            ["--strategy=annotations"],
            "its stamps were written with strategy env-vars, but this run uses annotations",
        ),
    ],
)
def test_a_finding_names_the_workload_and_the_source(objects, flags, finding):
    first = cli("check", *flags, stdin=dump(*objects), code=3).stdout.splitlines()[0]
    assert first.endswith(f": Deployment/web spec.template: {finding}")


def test_another_owners_workload_is_no_finding():
    theirs = workload(annotations={"krm-reloader.dev/owner": "controller"})
    assert "Workloads checked: 0" in cli("check", stdin=dump(config_map(), theirs)).stdout


def test_the_printed_command_mends_it(tmp_path):
    write_tree(tmp_path, {"it's $HOME/app.yaml": dump(config_map(), workload())})
    arguments = ["--strategy=annotations", "--ignore-sources=Secret/*", "--no-hmac", "it's $HOME"]
    cure = cli("check", *arguments, cwd=tmp_path, code=3).stdout.splitlines()[-1]
    program, *words = shlex.split(cure.removeprefix("To fix it, run: "))
    assert program == "krm-reloader"
    cli(*words, cwd=tmp_path)
    cli("check", *arguments, cwd=tmp_path)


def test_a_config_file_that_is_out_of_date_is_a_finding():
    rule = "--config-files=[{configMap: cfg, key: a.json, set: {x: 2}}]"
    text = dump(config_map(data={"a.json": '{"x": 1}'}))
    assert (
        "ConfigMap/cfg: the configFiles rules would edit this object"
        in cli("check", rule, stdin=text, code=3).stdout
    )
    cli("check", rule, stdin=cli(rule, stdin=text).stdout)


def test_a_claim_that_is_not_written_is_a_finding():
    text = dump(config_map(), secret(), STAMPED)
    done = cli("check", "--id=team", "--namespaces=default", stdin=text, code=3)
    assert (
        "Deployment/web: missing owner annotation; expected krm-reloader.dev/owner: team\n"
        in done.stdout
    )


CURRENT = dump(config_map(), secret(), STAMPED)
CHART = {
    "it's/Chart.yaml": "{apiVersion: v2, name: x, version: 1.0.0}",
    "it's/templates/app.yaml": "{{- if true }}\n" + dump(config_map(), workload()) + "{{- end }}\n",
}
OVERLAY = {
    "it's/kustomization.yaml": "resources: [web.yaml]\nconfigMapGenerator: [{name: cfg}]",
    "it's/web.yaml": dump(workload()),
}


@pytest.mark.parametrize(
    ("files", "code", "said"),
    [
        ({"a.yaml": dump(config_map())}, "no-workload", "Workloads checked: 0. No workload"),
        (OVERLAY, "kustomization-unbuilt", "Not checked: the output of ./it's/kustomization.yaml"),
        ({"a.yaml": CURRENT, **CHART}, "chart-not-checked", "Not checked: the chart ./it's"),
        (
            {"a.yaml": CURRENT, "b.yaml": dump(kustomization(), agent(spec={"secretName": "db"}))},
            "unseen-not-checked",
            "Not checked: any pods of 1 Kustomization, 1 Agent object",
        ),
    ],
)
def test_it_says_what_it_did_not_check_and_deny_makes_that_fail(tmp_path, files, code, said):
    write_tree(tmp_path, files)
    done = cli("check", ".", cwd=tmp_path)
    assert said in done.stdout
    assert "Stamps are current" not in done.stdout
    assert f"[{code}]" in done.stderr
    assert f"[{code}]" in cli("check", f"--deny={code}", ".", cwd=tmp_path, code=1).stderr


@pytest.mark.parametrize(("files", "program"), [(OVERLAY, "kustomize"), (CHART, "helm")])
def test_the_printed_command_finds_what_was_not_checked(tmp_path, files, program):
    require(program)
    write_tree(tmp_path, files)
    command = cli("check", "--allow-empty", ".", cwd=tmp_path).stdout.partition("; run: ")[2]
    assert "missing stamp" in run("sh", "-c", command, cwd=tmp_path, code=3).stdout
    assert "\nYes" not in cli("explain", "--allow-empty", ".", cwd=tmp_path).stdout


def test_a_stamped_release_counts_as_checked():
    stamped = Run(config_map(), helm_release(config="cfg"), edition=2).text
    done = cli("check", "--edition=2", stdin=stamped)
    assert (done.stdout, done.stderr) == ("Stamps are current. Workloads checked: 1.\n", "")
