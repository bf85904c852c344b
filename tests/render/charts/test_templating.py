"""Rendering a chart as Flux packs it, and with its dependencies."""

import pytest

from krm_reloader.render import App, Helm, Kustomize, Policy, render
from krm_reloader.render.archives import pack
from krm_reloader.render.charts import ChartResolver
from krm_reloader.render.helm import chart_files, value_files
from krm_reloader.render.model import HelmFile, RemoteChart
from krm_reloader.results import ReloaderError
from tests.support.chart_servers import serving
from tests.support.objects import dump, load
from tests.support.programs import read_tree, require, write_tree

URL = "oci://127.0.0.1/charts"
SHOWS = """\
values: {{ toJson .Values }}
chart: [{{ .Chart.Version | quote }}, {{ .Chart.AppVersion | quote }}]
upgrade: {{ .Release.IsUpgrade }}
"""
HOOK = "{kind: Job, metadata: {name: a, annotations: {helm.sh/hook: pre-upgrade}}}"


def chart(name, version="1.0.0", **fields):
    return {"Chart.yaml": dump({"apiVersion": "v2", "name": name, "version": version, **fields})}


def archive(files):
    return pack({name: text.encode() for name, text in files.items()})


def library(version):
    shows = "{apiVersion: v1, kind: ConfigMap, metadata: {name: '{{ .Chart.Name }}-%s'}}"
    return {**chart("lib", version), "templates/a.yaml": shows % version, "values.yaml": "{}"}


def build(root, path, options, checkouts=(), **fields):
    require("helm")
    before = read_tree(root)
    resolver = ChartResolver(checkouts={f"{URL}/{name}": root / to for name, to in checkouts})
    [text] = render(App(root / path, options), Policy(root, charts=resolver, **fields))
    assert read_tree(root) == before
    return [data for data in load(text.text) if data]


def names(*arguments, **fields):
    return sorted(data["metadata"]["name"] for data in build(*arguments, **fields))


@pytest.mark.parametrize("place", ["shop", "shop.tgz", "remote"])
def test_a_chart_is_rendered_as_flux_packs_it(tmp_path, place):
    files = {
        "Chart.yaml": "apiVersion: v2\nname: shop\nversion: 1.0.0+old\nappVersion: '1.10'\n",
        "values.yaml": "lost: 1",
        "a.yaml": "base: &base {a: 'on', b: [1]}\nmap: {<<: *base, c: on}\n---\nsecond: 1",
        "b.yaml": '{base: 089a, map: {b: [2], d: "x\\ny"}}',
        "templates/a.yaml": SHOWS,
        "templates/hook.yaml": HOOK,
    }
    write_tree(tmp_path / "shop", files)
    write_tree(tmp_path, {"shop.tgz": archive(files)})
    start = "" if place == "remote" else "/shop/"
    options = Helm(
        chart=RemoteChart(URL, "shop") if place == "remote" else None,
        default_value_files=[HelmFile(start + name) for name in ("a.yaml", "no.yaml", "b.yaml")],
        ignore_missing_value_files=True,
        values="{own: 1, extra: 1}",
        extra_values="extra: 2",
        version_suffix="000000000000.1",
        is_upgrade=True,
        no_hooks=True,
        as_flux=True,
    )
    merged = {"base": "089a", "map": {"a": "on", "b": [2], "c": True, "d": "x\ny"}}
    assert build(tmp_path, place, options, [("shop", "shop.tgz")]) == [
        {
            "values": {**merged, "own": 1, "extra": 2},
            "chart": ["1.0.0+000000000000.1", "1.10"],
            "upgrade": True,
        }
    ]


def test_a_checkout_serves_a_dependency_under_its_alias_at_any_version(tmp_path):
    needs = [{"name": "lib", "version": "1.0.0", "repository": URL, "alias": "db"}]
    write_tree(tmp_path / "shop", chart("shop", dependencies=needs))
    write_tree(tmp_path / "lib", library("2.0.0"))
    assert names(tmp_path, "shop", Helm(), [("lib", "lib")]) == ["db-2.0.0"]


def test_a_checkout_gets_its_own_dependencies(tmp_path):
    needs = [{"name": "lib", "version": "1.x", "repository": "file://../../libraries/lib"}]
    write_tree(tmp_path / "charts/shop", {**chart("shop", dependencies=needs), "../../.git": ""})
    write_tree(tmp_path, {"charts/shop/.helmignore": "*.tgz"})
    write_tree(tmp_path / "libraries/lib", library("1.2.0"))
    options = Helm(chart=RemoteChart(URL, "shop"))
    assert names(tmp_path, ".", options, [("shop", "charts/shop")]) == ["lib-1.2.0"]


def test_flux_keeps_a_packed_dependency_that_helm_replaces(tmp_path):
    needs = [{"name": name, "version": "*", "repository": URL} for name in ("lib", "empty")]
    files = {**chart("shop", dependencies=needs), "charts/old.tgz": archive(library("1.0.0"))}
    write_tree(tmp_path / "shop", files)
    write_tree(tmp_path, {"l.tgz": archive(library("2.0.0")), "e.tgz": archive(chart("empty"))})
    checkouts = [("lib", "l.tgz"), ("empty", "e.tgz")]
    assert names(tmp_path, "shop", Helm(), checkouts) == ["lib-2.0.0"]
    write_tree(tmp_path, {"shop/.helmignore": "dependency-*"})
    assert names(tmp_path, "shop", Helm(as_flux=True), checkouts) == ["lib-1.0.0"]


def test_a_lock_picks_the_version_unless_it_is_out_of_date(tmp_path):
    def needs(version):
        return {"dependencies": [{"name": "lib", "version": version, "repository": URL}]}

    write_tree(tmp_path, {"Chart.lock": dump(needs("1.1.0")), **chart("shop", **needs("1.x"))})
    with pytest.raises(ReloaderError, match=r"charts/lib 1\.1\.0 is not in the cache"):
        build(tmp_path, ".", Helm())
    write_tree(tmp_path, chart("shop", **needs("1.2.0")))
    with pytest.raises(ReloaderError, match='lock: is out of date for "lib"'):
        build(tmp_path, ".", Helm())


def test_a_checkout_serves_helm_charts_and_its_schema_reads_no_other_file(tmp_path):
    require("kustomize")
    schema = {"values.schema.json": f'{{"$ref": "file://{tmp_path}/schema.json"}}'}
    entry = {"name": "lib", "version": "1.0.0", "repo": URL, "releaseName": "a"}
    files = {
        "app/kustomization.yaml": dump({"helmCharts": [entry]}),
        "lib.tgz": archive({**library("1.0.0"), **schema}),
        "schema.json": "false",
    }
    found = names(
        write_tree(tmp_path, files), "app", Kustomize(), [("lib", "lib.tgz")], helm_charts=True
    )
    assert found == ["lib-1.0.0"]


def test_one_chart_serves_several_bases_and_a_merge_key_picks_no_other(tmp_path):
    require("kustomize")
    entry = f"{{<<: {{name: other, version: 9.9.9}}, name: lib, version: 1.0.0, repo: '{URL}'}}"
    files = {
        "app/kustomization.yaml": "resources: [a, b]",
        **{
            f"app/{n}/kustomization.yaml": f"{{namePrefix: {n}-, helmCharts: [{entry}]}}"
            for n in "ab"
        },
        "lib.tgz": archive(library("1.0.0")),
    }
    write_tree(tmp_path, files)
    found = names(tmp_path, "app", Kustomize(), [("lib", "lib.tgz")], helm_charts=True)
    assert found == ["a-lib-1.0.0", "b-lib-1.0.0"]


def test_a_repeated_key_cannot_make_kustomize_pull(tmp_path):
    require("kustomize")
    write_tree(tmp_path / "charts/lib-1.0.0/lib", library("1.0.0"))
    with serving(tmp_path) as server:
        entry = f"{{name: lib, repo: '{server.url}', version: 1.0.0, Version: null, version: null}}"
        write_tree(tmp_path, {"kustomization.yaml": f"helmCharts: [{entry}]"})
        with pytest.raises(ReloaderError):
            build(tmp_path, ".", Kustomize(), helm_charts=True)
    assert server.requests == []


def test_an_apps_chart_and_value_files_can_be_listed(tmp_path):
    write_tree(tmp_path, {"lib.tgz": archive(library("1.0.0")), "prod.yaml": ""})
    listed = [HelmFile("values.yaml"), HelmFile("prod.yaml", tmp_path)]
    app = App(tmp_path, Helm(chart=RemoteChart(URL, "lib"), value_files=listed))
    policy = Policy(tmp_path, charts=ChartResolver(checkouts={f"{URL}/lib": tmp_path / "lib.tgz"}))
    assert set(chart_files(app, policy)) == set(library("1.0.0"))
    assert value_files(app, policy) == [tmp_path / "prod.yaml"]
    require("helm")
    render(app, policy, read := set())
    assert read == {tmp_path / "prod.yaml"}
