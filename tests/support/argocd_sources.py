"""Render a source's block in this process, as the repo commands do."""

import pytest

from krm_reloader.argocd.source import BuildEnvironment, read_source
from krm_reloader.render import Policy, render
from krm_reloader.results import ReloaderError
from tests.support.objects import dump, load
from tests.support.programs import read_tree

ENVIRONMENT = BuildEnvironment(
    "team_shop", "prod", "default", "0123456789abcdef", "v1.31.2-eks-1", ("example.com/v1",)
)
CHART_FILE = dump({"apiVersion": "v2", "name": "shop", "version": "1.0.0"})


def rendered(root, source, refs=(), **policy):
    """Return the objects of a source whose folder is `app`, and check that no file changed."""
    before, policy = read_tree(root), Policy(root, **policy)
    app, _ = read_source({"path": "app", **source}, policy, ENVIRONMENT, dict(refs))
    texts = render(app, policy)
    assert read_tree(root) == before
    return [data for text in texts for data in load(text.text) if data]


def names(root, source, **options):
    return [data["metadata"]["name"] for data in rendered(root, source, **options)]


def refusal(root, source, **options):
    with pytest.raises(ReloaderError) as caught:
        rendered(root, source, **options)
    return caught.value
