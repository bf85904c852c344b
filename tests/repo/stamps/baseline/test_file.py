"""The baseline as a stored format. Never change the golden vectors."""

import json

import jsonschema
import pytest

from krm_reloader.manifests.files import Text
from krm_reloader.repo.stamps.baseline.file import Entry, parse_entries, write_text
from krm_reloader.results import ReloaderError
from tests.support.baselines import BASELINE, RESTART, InPostRenderer, InStampsFile, entries
from tests.support.flux_repos import cluster, kustomization
from tests.support.objects import (
    config_map,
    container,
    dump,
    load,
    secret,
    stamps_in,
    template,
    workload,
)
from tests.support.programs import ROOT, cli

GOLDEN = (ROOT / "tests/fixtures/golden/baseline.expected.yaml").read_text()


def test_golden_vectors(tmp_path):
    """A release's workload with stamps, and a workload with none and a variable."""
    app = kustomization("app", targetNamespace="shop", postBuild={"substitute": {"LEVEL": "info"}})
    repository = InPostRenderer(tmp_path, files=cluster(app))
    repository.stamp()
    repository.commit()
    api = workload(template(container(config_maps=["vars"], secrets=["sec"])), name="api")
    added = dump(api, config_map("vars", {"level": "${LEVEL}"}), secret())
    original = repository.files()["app/cfg.yaml"].decode()
    repository.write({"app/cfg.yaml": f"{original.replace('red', 'blue')}---\n{added}"})
    repository.stamp("--no-restart")
    assert repository.files()[BASELINE].decode() == GOLDEN
    repository.write({"app/cfg.yaml": original})
    repository.stamp()
    value = "5f30fcc045d804cc5fdbd196c736bb1a9e5be7c9cc4047c5be7b72103e696b56"
    assert stamps_in(repository.deployed()["web"])[RESTART] == value


def test_the_schema_accepts_what_is_written():
    jsonschema.validate(load(GOLDEN)[0], json.loads(cli("schema", "baseline").stdout))


@pytest.mark.parametrize("name", ["a: b # c", 'q"\\\n', "né\U0001f600\u2028\x85", "123", "x" * 300])
def test_any_name_takes_one_line_and_is_read_back(name):
    entry = Entry(name, name, name, name, name, "", "", ((name, "0" * 16),))
    text = write_text([entry])
    assert len(text.splitlines()) == len(write_text([]).splitlines()) + 1
    assert parse_entries(Text(BASELINE, text)) == [entry]


@pytest.mark.parametrize(
    "text",
    [
        "",
        GOLDEN[:-20],
        GOLDEN.replace('"sources"', '"source"'),
        GOLDEN.replace('"committed": "', '"committed": "x'),
        GOLDEN.replace('"api"', "[api]"),
        GOLDEN.replace("/v1", "/v2"),
        f"{GOLDEN}---\n{GOLDEN}",
        GOLDEN + "? {a: b}\n",
        "?",
        GOLDEN.replace('"ConfigMap/cfg"', "[a]"),
    ],
    ids=["empty", "cut", "field", "digest", "type", "version", "twice", "map", "null", "list"],
)
def test_damage_is_an_error_with_a_cure(text):
    with pytest.raises(ReloaderError, match=r"is damaged .* restore the file from Git"):
        parse_entries(Text(BASELINE, text))


def test_a_name_from_a_secret_is_not_written_and_a_formatter_does_no_harm(tmp_path):
    variables = {"substituteFrom": [{"kind": "Secret", "name": "sec"}]}
    app = kustomization("app", targetNamespace="shop", postBuild=variables)
    files = cluster(app, secret(namespace="flux-system"))
    repository = InStampsFile(
        tmp_path, files | {"app/web.yaml": dump(workload(name="a-${password}"))}
    )
    assert "hunter2" not in repository.run("stamp", "--no-restart").stdout
    assert [entry["name"] for entry in entries(repository)] == ["a-${password}"]
    repository.write({BASELINE: dump(*load(repository.files()[BASELINE]))})
    assert repository.stamp() == []
