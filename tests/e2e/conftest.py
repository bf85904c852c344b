import socket

import pytest

from tests.e2e.argocd import argocd
from tests.e2e.git_server import git_server
from tests.support.control_plane import control_plane


@pytest.fixture(scope="session", autouse=True)
def only_loopback():
    """The controllers take fixed ports, and two of them listen on every interface."""
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.skip("needs a network namespace that has only loopback: run `make e2e`")


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with git_server(tmp_path_factory.mktemp("served")) as started:
        yield started


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """One control plane for all the controllers."""
    with control_plane(tmp_path_factory.mktemp("cluster")) as started:
        yield started


@pytest.fixture
def namespace(cluster):
    return cluster.new_namespace()


@pytest.fixture
def repository(server, namespace, tmp_path):
    """An empty checkout whose origin is on the server."""
    return server.new_repository(namespace, tmp_path / "checkout")


@pytest.fixture(scope="session")
def argo(cluster, tmp_path_factory):
    with argocd(cluster, tmp_path_factory.mktemp("argocd")) as started:
        yield started
