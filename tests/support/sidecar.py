"""Run the plugin's commands as argocd-cmp-server runs them, on small apps."""

import json
import os
import re
from pathlib import Path

import pytest

from tests.support.objects import (
    config_map,
    dump,
    load,
    reloader_config,
    sha,
    stamps_by_name,
    workload,
)
from tests.support.programs import ROOT, require, run, write_tree

DEPLOY = ROOT / "deploy" / "argocd"
[PLUGIN] = load((DEPLOY / "plugin.yaml").read_text())
APP = dump(config_map(), workload())
STAMPED = {"web": {"STAKATER_CFG_CONFIGMAP": sha({"a": "1"})}}
ANNOTATED = {"web": {"configmap.krm-reloader.dev/cfg": sha({"a": "1"})}}
LOCAL = {"config.kubernetes.io/local-config": "true"}


def chart_file(name="shop", **more):
    return dump({"apiVersion": "v2", "name": name, "version": "1.0.0", **more})


def needing(repository, name="lib"):
    return chart_file(dependencies=[{"name": name, "version": "1.0.0", "repository": repository}])


def printing(expression):
    """A template whose ConfigMap shows the value of an expression."""
    head = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: shown}\n"
    return head + f"data:\n  value: {{{{ {expression} | quote }}}}\n"


CHART = {"Chart.yaml": chart_file(), "templates/app.yaml": APP}
LIBRARY = {"Chart.yaml": chart_file("lib"), "templates/cfg.yaml": dump(config_map())}
KUSTOMIZATION = {"kustomization.yaml": "resources: [app.yaml]\n", "app.yaml": APP}
FOLDER = {"app.yaml": APP}
APP_TYPES = pytest.mark.parametrize(
    "files", [KUSTOMIZATION, CHART, FOLDER], ids=["kustomization", "chart", "folder"]
)


def as_parameters(values):
    forms = {str: "string", list: "array", dict: "map"}
    return json.dumps([{"name": name, forms[type(v)]: v} for name, v in values.items()] or None)


class Sidecar:
    """A request's copy of a repository, whose app is in apps/shop, beside another tenant's."""

    def __init__(self, top, work_folder="_cmp_server"):
        self.root = top / work_folder / "request"
        self.app = write_tree(self.root, {"apps/shop/README.md": ""}) / "apps" / "shop"
        self.tmp = write_tree(top / "tmp", {"keep": ""})
        others = {"values.yaml": "a: theirs\n", "config.yaml": dump(reloader_config())}
        files = {**LIBRARY, **KUSTOMIZATION, **others}
        self.other = write_tree(top / work_folder / "other-tenant", files)

    def environment(self, parameters):
        return {
            "TMPDIR": str(self.tmp),
            "ARGOCD_APP_NAME": "shop",
            "ARGOCD_APP_NAMESPACE": "prod",
            "ARGOCD_APP_SOURCE_PATH": "apps/shop",
            "ARGOCD_APP_PARAMETERS": as_parameters(parameters),
            "KUBE_VERSION": "1.31.2",
            "KUBE_API_VERSIONS": "v1,example.com/v1,example.com/v1/Cache",
        }

    def generate(self, files=(), *flags, env=(), code=0, **parameters):
        write_tree(self.app, dict(files))
        for marker, program in (("Chart.yaml", "helm"), ("kustomization.yaml", "kustomize")):
            if (self.app / marker).exists():
                require(program)
        command = [*PLUGIN["spec"]["generate"]["command"], *flags]
        environment = {**self.environment(parameters), **dict(env)}
        return run(*command, cwd=self.app, env=environment, code=code)

    def stamps(self, *arguments, **options):
        return stamps_by_name(self.generate(*arguments, **options).stdout)

    def names(self, *arguments, **options):
        objects = load(self.generate(*arguments, **options).stdout)
        return [data["metadata"]["name"] for data in objects]

    def shown(self, expression, files=(), **options):
        chart = {"Chart.yaml": chart_file(), "templates/a.yaml": printing(expression)}
        return load(self.generate({**chart, **dict(files)}, **options).stdout)[0]["data"]["value"]

    def error(self, *arguments, **options):
        done = self.generate(*arguments, code=1, **options)
        assert done.stdout == ""
        assert "internal error" not in done.stderr
        return re.sub(r"(?m)^krm-reloader: error: | \[[a-z-]+\]$", "", done.stderr).rstrip("\n")


def path_with(tmp_path, **programs):
    """An environment whose PATH starts with these programs, given as paths or as shell scripts."""
    folder = tmp_path / "bin"
    folder.mkdir()
    for name, program in programs.items():
        if isinstance(program, Path):
            (folder / name).symlink_to(program)
        else:
            (folder / name).write_text(f"#!/bin/sh\n{program}\n")
            (folder / name).chmod(0o755)
    return {"PATH": f"{folder}{os.pathsep}{os.environ['PATH']}"}


def without_renderers(tmp_path):
    """An environment in which neither kustomize nor helm can start."""
    path_with(tmp_path, **{"krm-reloader": Path(require("krm-reloader"))})
    return {"PATH": str(tmp_path / "bin")}
