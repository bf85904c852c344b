"""The post-renderer, under Helm 3 as a program and under Helm 4 as the plugin in deploy/helm."""

import re

import pytest

from krm_reloader import __version__
from tests.support.objects import config_map, dump, load, sha, stamps_by_name, workload
from tests.support.programs import ROOT, cli, copy_example, require, run, write_tree

PLUGIN = ROOT / "deploy" / "helm"
STAMP = "STAKATER_SHOP_CACHE_CONFIGMAP"
HOOK = {"helm.sh/hook": "pre-upgrade"}
PAGE = (ROOT / "docs" / "functions.md").read_text()


def block_with(text):
    [block] = [code for code in re.findall(r"(?ms)^```\w+\n(.*?)^```", PAGE) if text in code]
    return block


class Helm:
    def __init__(self, program, home):
        self.program = program
        folders = ("CACHE", "CONFIG", "DATA")
        self.env = {f"HELM_{name}_HOME": str(home / name) for name in folders}
        if program == "helm4":
            self.shell(block_with('cp -R deploy/helm "$('))

    def shell(self, script):
        """Run commands from the manual, in which `helm` is this Helm."""
        script = f'helm() {{ "{require(self.program)}" "$@"; }}\n{script}'
        return run("bash", "-euc", script, env=self.env, cwd=ROOT)

    def run(self, *arguments, **options):
        return run(self.program, *arguments, env=self.env, **options)

    def stamping(self, command, chart, *arguments, ours=(), **options):
        passed = (f"--post-renderer-args={flag}" for flag in ours)
        renderer = ("--post-renderer", "krm-reloader", *passed)
        return self.run(command, "shop", chart, *renderer, *arguments, **options)

    def stamps(self, *arguments, **options):
        return stamps_by_name(self.stamping("template", *arguments, **options).stdout)


@pytest.fixture(scope="module", params=["helm3", "helm4"])
def helm(request, tmp_path_factory):
    return Helm(request.param, tmp_path_factory.mktemp(request.param))


@pytest.fixture
def chart(tmp_path):
    return copy_example("helm", tmp_path) / "shop"


@pytest.mark.parametrize(("value", "ttl"), [("cache.size=1gb", "60s"), ("cache.ttl=5s", "5s")])
def test_a_parents_workload_follows_the_key_that_it_uses_in_a_subchart(helm, chart, value, ttl):
    stamps = helm.stamps(chart, "--namespace=prod", "--set", value)
    assert stamps == {"shop": {STAMP: sha({"ttl": ttl})}}


def test_nothing_but_the_stamp_is_added(helm, chart):
    stamped = load(helm.stamping("template", chart).stdout)
    env = stamped[-1]["spec"]["template"]["spec"]["containers"][0]["env"]
    assert env.pop()["name"] == STAMP
    assert stamped == load(helm.run("template", "shop", chart).stdout)


def test_settings_pass_as_post_renderer_args(helm, chart):
    stamps = helm.stamps(chart, "-n", "prod", ours=["--strategy=annotations", "--namespace=prod"])
    assert stamps == {"shop": {"configmap.krm-reloader.dev/shop-cache": sha({"ttl": "60s"})}}


def test_a_warning_shows_only_in_the_log_file(helm, chart, tmp_path):
    write_tree(chart, {"templates/web.yaml": dump(workload())})
    done = helm.stamping("template", chart, ours=[f"--log-file={tmp_path}/log"])
    assert done.stderr == ""
    assert (tmp_path / "log").read_text().startswith("krm-reloader: warning: ")


def test_an_error_stops_helm_and_helm_4_leaves_it_to_the_log_file(helm, chart, tmp_path):
    write_tree(chart, {"templates/web.yaml": dump(workload())})
    ours = ["--on-missing=error", f"--log-file={tmp_path}/log"]
    done = helm.stamping("template", chart, ours=ours, code=1)
    message = (tmp_path / "log").read_text().strip()
    assert message.startswith("krm-reloader: error: ")
    assert done.stdout == ""
    assert (message in done.stderr) == (helm.program == "helm3")


def test_only_helm_4_shows_hooks_to_a_post_renderer(helm, chart):
    write_tree(chart, {"templates/web.yaml": dump(config_map(annotations=HOOK), workload())})
    assert ("web" in helm.stamps(chart)) == (helm.program == "helm4")


def test_an_upgrade_changes_the_live_template_only_for_a_used_key(helm, chart, cluster):
    namespace = cluster.new_namespace()
    target = ("--install", "--kubeconfig", cluster.kubeconfig, "--namespace", namespace)

    def template_after(*values):
        helm.stamping("upgrade", chart, *target, *values)
        return cluster.get("deployment", "shop", "-n", namespace)["spec"]["template"]

    first = template_after()
    assert template_after("--set=cache.size=1gb") == first
    env = template_after("--set=cache.ttl=5s")["spec"]["containers"][0]["env"]
    assert env[-1] == {"name": STAMP, "value": sha({"ttl": "5s"})}


def test_both_helms_stamp_and_keep_their_plugins_in_one_home(chart, tmp_path):
    helm = Helm("helm3", tmp_path)
    helm.env["HOME"] = str(tmp_path)
    write_tree(tmp_path, {"DATA/plugins/hi/plugin.yaml": "name: hi\ncommand: echo hello\n"})
    require("helm4")
    commands = "".join(
        f"{name} hi\n{name} template shop {chart} --post-renderer krm-reloader | grep {STAMP}\n"
        for name in ("helm3", "helm4")
    )
    done = helm.shell(block_with("helm4()") + commands)
    assert done.stdout.split() == ["hello", "-", "name:", STAMP] * 2
    assert done.stderr == ""


def test_helm_4_strips_a_final_newline_before_post_rendering(helm, chart):
    config = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: cfg}\ndata:\n  a: |\n    x\n"
    write_tree(chart, {"templates/web.yaml": f"{config}---\n{dump(workload())}"})
    piped = stamps_by_name(cli(stdin=helm.run("template", "shop", chart).stdout).stdout)
    assert [*piped["web"].values()] == [sha({"a": "x\n"})]
    value = "x" if helm.program == "helm4" else "x\n"
    assert [*helm.stamps(chart)["web"].values()] == [sha({"a": value})]


def test_helmfile_stamps_the_manuals_release(helm, chart):
    write_tree(chart.parent, {"helmfile.yaml": block_with("releases:")})
    arguments = ("--helm-binary", require(helm.program), "template", "--skip-deps")
    done = run("helmfile", *arguments, env=helm.env, cwd=chart.parent)
    assert stamps_by_name(done.stdout) == {"shop": {STAMP: sha({"ttl": "60s"})}}


def test_the_plugin_has_the_products_name_and_version():
    [plugin] = load((PLUGIN / "plugin.yaml").read_text())
    assert (plugin["name"], plugin["version"]) == ("krm-reloader", __version__)
