import json
import os
import pty
import subprocess
import sys

import jsonschema
import pytest

from tests.support.objects import (
    config_map,
    container,
    dump,
    load,
    reloader_config,
    resource_list,
    secret,
    sha,
    stamps_in,
    template,
    workload,
)
from tests.support.programs import cli, run

APP = dump(config_map(), workload())
ENV, NOTE = "STAKATER_CFG_CONFIGMAP", "configmap.krm-reloader.dev/cfg"


def names(done):
    return list(stamps_in(load(done.stdout)))


@pytest.mark.parametrize(
    ("flags", "config"),
    [
        ([], None),
        (["--namespace", "a", "--strategy=annotations", "--hmac=false"], None),
        (
            [],
            reloader_config(
                strategy="annotations", ignoreSources=["Secret/x"], namespaceSelector="a"
            ),
        ),
    ],
)
def test_a_plain_run_loads_no_heavy_library(flags, config):
    text = dump(resource_list(config_map(), workload(), config=config))
    done = run(sys.executable, "-X", "importtime", "-m", "krm_reloader", *flags, stdin=text)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "krm_reloader.pipeline" in loaded
    heavy = {"typer", "rich", "jsonschema", "ruamel.yaml", "re2", "minijinja", "tomlkit"}
    assert loaded.isdisjoint(heavy | {"krm_reloader.configfiles", "krm_reloader.reports"})


def test_a_terminal_on_stdin_gets_help():
    ours, theirs = pty.openpty()
    done = subprocess.run(
        ["krm-reloader"], stdin=theirs, capture_output=True, text=True, timeout=60
    )
    os.close(ours)
    os.close(theirs)
    assert (done.returncode, done.stdout[:19]) == (0, "Usage: krm-reloader")


def test_flags_override_the_function_config_which_overrides_the_file(tmp_path):
    (tmp_path / "c.yaml").write_text(
        dump(reloader_config(strategy="annotations", autoReloadAll=False))
    )
    file = f"--config={tmp_path / 'c.yaml'}"
    listed = dump(
        resource_list(config_map(), workload(), config=config_map(data={"autoReloadAll": True}))
    )
    assert names(cli(file, stdin=APP)) == []
    assert names(cli(file, stdin=listed)) == [NOTE]
    assert names(cli(file, "--strategy=env-vars", stdin=listed)) == [ENV]


@pytest.mark.parametrize("command", [[], ["stamp"]], ids=["filter", "stamp"])
@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["--strategy", "annotations"], [NOTE]),
        (["--reload-strategy=annotations"], [NOTE]),
        (["--reload-strategy", "annotations"], [NOTE]),
        (["--no-auto-reload-all"], []),
        (["--auto-reload-all=false"], []),
        (["--no-auto-reload-all", "--auto-reload-all=true"], [ENV]),
        (["--namespaces=default", "--namespaces=b,c"], [ENV]),
        (["--resources-to-ignore=configMaps"], []),
        (["--ignored-workload-types=jobs,cronjobs"], [ENV]),
        (["--resource-label-selector=a in (b,c)"], []),
        (["--auto-annotation", "x/auto", "--secret-annotation=x/s", "--auto-reload-all=F"], [ENV]),
    ],
)
def test_flags_mean_the_same_to_both_parsers(command, flags, expected):
    text = dump(config_map(), workload(annotations={"x/auto": "true"}))
    assert names(cli(*command, *flags, stdin=text)) == expected


def test_flags_before_a_command_count():
    assert names(cli("--strategy=annotations", "stamp", stdin=APP)) == [NOTE]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--stratgy=x"], "--strategy"),
        (["--strategy"], "requires an argument"),
        (["--hmac=maybe"], "use true or false"),
        (["--enable-ha=true"], "--enable-ha is a flag of the Stakater Reloader controller"),
        (["stmp"], "No such command"),
        (["stamp", "--in-place"], "pass files or folders as arguments"),
        (["stamp", "--in-place", "--output=patches", "."], "remove one of the two options"),
    ],
)
def test_wrong_usage_exits_2(arguments, message):
    done = cli(*arguments, stdin=APP, code=2)
    assert done.stdout == ""
    assert message in done.stderr


@pytest.mark.parametrize(
    ("flags", "shown"), [([], ["warning"]), (["--verbose"], ["info", "warning"]), (["--quiet"], [])]
)
def test_which_messages_reach_stderr_and_the_log(tmp_path, flags, shown):
    text = dump(config_map(), workload(template(container(config_maps=["cfg", "gone"]))))
    done = cli(*flags, "--log-file", tmp_path / "log", stdin=text)
    assert [line.split(": ")[1] for line in done.stderr.splitlines()] == shown
    assert (tmp_path / "log").read_text() == done.stderr


def test_errors_reach_the_log(tmp_path):
    done = cli("--quiet", "--log-file", tmp_path / "log", stdin="a: [", code=1)
    assert (tmp_path / "log").read_text() == done.stderr != ""


@pytest.mark.parametrize("wrong", ["--bogus", "--enable-ha", "stamp --in-place", "plan - -"])
def test_wrong_usage_reaches_the_log(tmp_path, wrong):
    done = cli(*wrong.split(), f"--log-file={tmp_path}/log", stdin=APP, code=2)
    assert (tmp_path / "log").read_text() == done.stderr != ""


def test_a_log_that_cannot_be_written_is_one_error(tmp_path):
    done = cli("--log-file", tmp_path, stdin=APP, code=1)
    assert (done.stdout, done.stderr.count("give --log-file another path")) == ("", 1)


def test_the_hmac_key_comes_from_a_variable_or_a_file(tmp_path):
    text = dump(secret(), workload(template(container(secrets=["sec"]))))
    (tmp_path / "key").write_text("key\n")
    direct = cli("--hmac", stdin=text, env={"KRM_RELOADER_HMAC_KEY": "key"}).stdout
    assert (
        cli("--hmac", stdin=text, env={"KRM_RELOADER_HMAC_KEY_FILE": tmp_path / "key"}).stdout
        == direct
    )
    assert sha({"password": "hunter2"}) not in direct != text


@pytest.mark.parametrize(
    "env", [{}, {"KRM_RELOADER_HMAC_KEY": ""}, {"KRM_RELOADER_HMAC_KEY_FILE": "s3cret"}]
)
def test_no_hmac_key_is_an_error(env):
    done = cli("--hmac", stdin=APP, env=env, code=1)
    assert "KRM_RELOADER_HMAC_KEY" in done.stderr
    assert "s3cret" not in done.stderr


def test_the_schema_accepts_a_config_and_refuses_a_typo():
    schema = json.loads(cli("schema").stdout)
    jsonschema.Draft202012Validator.check_schema(schema)
    row = {"group": "g", "kind": "K", "podTemplates": ["a"]}
    jsonschema.validate(
        reloader_config(strategy="annotations", namespaces=["a"], kinds=[row]), schema
    )
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(reloader_config(kinds=[{**row, "typo": 1}]), schema)
