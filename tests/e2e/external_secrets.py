"""External Secrets Operator, built with its `fake` provider."""

import contextlib
import functools

from tests.e2e.controllers import install_crds, is_listening, running
from tests.support.programs import require

HEALTH_PORT = 9444
UNUSED = ("cluster-external-secret", "cluster-push-secret", "push-secret")


@contextlib.contextmanager
def external_secrets(cluster, folder):
    require("external-secrets")
    kinds = ("externalsecrets", "secretstores", "generatorstates.generators")
    names = [f"{kind}.external-secrets.io" for kind in kinds]
    install_crds(cluster, *names, subfolder="external-secrets")
    flags = ["--metrics-addr=0", f"--live-addr=127.0.0.1:{HEALTH_PORT}"]
    flags += [f"--enable-{name}-reconciler=false" for name in UNUSED]
    is_ready = functools.partial(is_listening, HEALTH_PORT)
    with running(cluster, folder, "external-secrets", *flags, is_ready=is_ready):
        yield
