"""The stamps file, which users commit, and its line in a kustomization."""

import pytest

from krm_reloader.manifests.files import Text, decode
from krm_reloader.repo.locations.stamps_file import edit_line
from krm_reloader.results import ReloaderError
from tests.support.flux_repos import (
    CONFIG,
    STAMPS,
    WEB,
    Repository,
    cluster,
    folder,
    helm_release,
    kustomization,
)
from tests.support.objects import dump, load, workload
from tests.support.programs import ROOT

GOLDEN = (ROOT / "tests/fixtures/golden.stamps.yaml").read_bytes()


@pytest.fixture
def stamped(tmp_path):
    repository = Repository(tmp_path, cluster(kustomization("app")) | folder("app"))
    repository.stamp()
    return repository


@pytest.mark.parametrize("step", [1, -1])
def test_the_format_is_fixed_whatever_the_order_of_the_input(tmp_path, step):
    own = [{"kustomize": {"images": [{"name": "app", "newTag": "2"}]}}]
    objects = [
        workload(name="web.v1", kind="StatefulSet"),
        workload(name="${APP}"),
        workload(name="web"),
        helm_release("shop"),
        helm_release("search", postRenderers=own),
    ]
    app = kustomization("app", targetNamespace="shop", postBuild={"substitute": {"APP": "api"}})
    files = folder("app", {"all.yaml": dump(*objects[::step]), "cfg.yaml": CONFIG})
    repository = Repository(tmp_path, cluster(app) | files)
    repository.stamp()
    assert repository.files()[f"app/{STAMPS}"] == GOLDEN


@pytest.mark.parametrize(
    ("before", "added"),
    [
        (b"# Ours\nresources:\n  - a.yaml # a\n", b"transformers:\n  - NAME\n"),
        (b"\xef\xbb\xbf---\r\nresources:\r\n- a.yaml\r\n", b"transformers:\r\n- NAME\r\n"),
        (b"transformers:\n    - own.yaml\nresources: []\n", b"    - NAME\n"),
        (b"transformers: [own.yaml]\n", b", NAME"),
        (b'{"resources": ["a.yaml"]}\n', b', "transformers": ["NAME"]'),
        (b"resources: [a.yaml]", b"\ntransformers:\n- NAME"),
    ],
)
def test_the_line_comes_and_goes_and_every_other_byte_stays(before, added):
    listed = edit_line(decode(before, "kustomization.yaml"), is_listed=True)
    assert listed.encoded().replace(added.replace(b"NAME", STAMPS.encode()), b"") == before
    assert load(listed.text)[0]["transformers"][-1] == STAMPS
    assert edit_line(listed, is_listed=True) == listed
    assert edit_line(listed, is_listed=False).encoded() == before


@pytest.mark.parametrize("text", ["", "- a\n", "transformers: own.yaml\n"])
def test_a_kustomization_that_cannot_take_the_line_is_an_error(text):
    with pytest.raises(ReloaderError, match="in which transformers is a list"):
        edit_line(Text("kustomization.yaml", text), is_listed=True)


def test_the_file_and_its_line_go_with_the_last_stamp(stamped):
    stamped.edit("app/web.yaml", "envFrom", "unknown")
    assert f"app/{STAMPS}: not needed" in stamped.run("check", code=3).stdout
    stamped.stamp()
    expected = folder("app") | {"app/web.yaml": WEB.replace("envFrom", "unknown")}
    left = {path: data.decode() for path, data in stamped.files().items() if "app/" in path}
    assert left == expected


def test_a_formatter_may_rewrite_the_file(stamped):
    path = stamped.folder / "app" / STAMPS
    path.write_text(dump(*load(path.read_text())))
    assert stamped.stamp() == []


@pytest.mark.parametrize("damage", [None, b"<<<<<<< ours\na: [\n=======\n"])
def test_a_damaged_or_deleted_file_is_written_again(stamped, damage):
    good, path = stamped.files(), stamped.folder / "app" / STAMPS
    path.write_bytes(damage) if damage else path.unlink()
    stamped.stamp()
    assert stamped.files() == good


def test_the_stamps_of_an_app_that_cannot_be_had_stay(stamped):
    near = kustomization("near")
    far = kustomization("app", source="elsewhere")
    stamped.write(cluster(near) | {"near/app.yaml": dump(far)})
    stamped.edit("app/cfg.yaml")
    assert stamped.stamp() == []
    assert "copy with --checkout elsewhere=PATH [app-unavailable]" in stamped.run("check").stderr


def test_a_transformer_after_our_line_keeps_its_text():
    inline, ours = "- |\n  apiVersion: builtin\n  kind: LabelTransformer\n", f"- {STAMPS}\n"
    text = Text("kustomization.yaml", f"transformers:\n{ours}{inline}")
    assert edit_line(text, is_listed=True).text == f"transformers:\n{inline}{ours}"
    assert edit_line(text, is_listed=False).text == f"transformers:\n{inline}"
