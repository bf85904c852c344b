"""A lock leaves out the sources that a HelmRelease's own chart makes."""

import pytest

from tests.support.objects import config_map, dump, load
from tests.support.programs import cli, write_tree
from tests.support.reporting import helm_release


def locked_names(folder, owner, edition=2, **values):
    owned = {"meta.helm.sh/release-name": owner, "meta.helm.sh/release-namespace": "default"}
    texts = {
        "export.yaml": dump(config_map("dns", annotations=owned)),
        "release.yaml": dump(helm_release("dns", fullnameOverride="dns", **values)),
    }
    arguments = "export.yaml", "--for=release.yaml", "--update=lock.yaml", f"--edition={edition}"
    cli("lock", *arguments, cwd=write_tree(folder, texts))
    return [source["name"] for source in load((folder / "lock.yaml").read_text())[0]["sources"]]


def test_a_releases_own_source_is_locked_only_if_a_reload_annotation_names_it(tmp_path):
    assert locked_names(tmp_path, "dns") == []
    listing = {"configmap.reloader.stakater.com/reload": "dns"}
    assert locked_names(tmp_path, "dns", annotations=listing) == ["dns"]


@pytest.mark.parametrize(("edition", "kept"), [(2, ["dns"]), (3, [])])
def test_a_source_that_is_already_locked_stays_before_edition_3(tmp_path, edition, kept):
    assert locked_names(tmp_path, "another-release") == ["dns"]
    assert locked_names(tmp_path, "dns", edition) == kept
