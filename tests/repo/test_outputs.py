"""`repo render` and `repo lock` write only where they are told to, and say what they wrote."""

import pytest

from tests.support.flux_repos import WEB, Repository, cluster, folder, kustomization
from tests.support.objects import config_map, dump

LOCK = ("lock", "--export=export.txt", "--update=locks/prod.yaml")


@pytest.fixture
def repository(tmp_path):
    files = cluster(kustomization("web")) | folder("web", {"web.yaml": WEB})
    export = dump(config_map(data={"color": "red"}, namespace="default"))
    return Repository(tmp_path / "git", files | {"export.txt": export})


@pytest.mark.parametrize(
    ("link", "target", "command"),
    [
        ("rendered", "../outside", ("render", "--out=rendered")),
        ("rendered", "../outside", ("render", "--out=rendered/prod")),
        ("rendered", ".git", ("render", "--out=rendered")),
        ("locks", "../outside", LOCK),
        ("locks/prod.yaml", "../../outside/lock.yaml", LOCK),
    ],
)
def test_a_symlink_of_the_checkout_cannot_lead_out(repository, tmp_path, link, target, command):
    (tmp_path / "outside").mkdir()
    (repository.folder / link).parent.mkdir(exist_ok=True)
    (repository.folder / link).symlink_to(target)
    repository.commit()
    assert "[path-outside]" in repository.error(*command)
    assert list((tmp_path / "outside").iterdir()) == []


def test_an_empty_out_is_a_usage_error(repository):
    assert "--out is empty" in repository.run("render", "--out=", code=2).stderr


def test_lock_says_what_it_locked_and_what_changed(repository):
    first = repository.run(*LOCK).stdout.splitlines()
    assert first[:2] == [
        "ConfigMap/default/cfg: added",
        "Locked 1 object of the cluster clusters/prod in locks/prod.yaml.",
    ]
    assert first[2].endswith("To avoid restarts, run repo stamp --no-restart.")
    assert repository.run(*LOCK).stdout.endswith("No ConfigMap or Secret changed.\n")
    repository.edit("export.txt")
    assert repository.run(*LOCK).stdout.startswith("ConfigMap/default/cfg: changed\n")
