"""An HTTP chart repository and a real OCI registry on loopback, filled by Helm."""

import base64
import functools
import json
import re
import subprocess
import threading
import time
from contextlib import contextmanager
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

from tests.support.programs import require, run, write_tree

USER, PASSWORD = "shopper", "hunter2-login"
BASIC = base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()

_BCRYPT = "$2b$04$U7X3ejISM54GOHXpswUSe.Z3ElsHdD5X3FHgEIm3Oe4gAVs0f2Mqy"


class Quiet(SimpleHTTPRequestHandler):
    def log_request(self, *arguments):
        self.server.requests.append(self.path)
        self.server.logins.append(self.headers.get("Authorization"))

    def log_message(self, *arguments):
        pass


class NeedsLogin(Quiet):
    def do_GET(self):
        if self.headers.get("Authorization") == f"Basic {BASIC}":
            super().do_GET()
            return
        self.send_response(401)
        self.send_header("WWW-Authenticate", 'Basic realm="test"')
        self.end_headers()


@contextmanager
def serving(folder, handler=Quiet, host="127.0.0.1"):
    """Serve a folder on loopback. The server has a `url`, and lists its `requests` and `logins`."""
    handler = functools.partial(handler, directory=folder)
    with ThreadingHTTPServer((host, 0), handler) as server:
        server.url, server.requests, server.logins = f"http://{host}:{server.server_port}", [], []
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def package(folder, chart, *versions):
    """Pack a chart's files at each version into `folder`, index it, and return the archives."""
    source = write_tree(folder.with_name(f"{folder.name}-source"), chart)
    archives = []
    for version in versions:
        done = run("helm", "package", source, f"--version={version}", f"--destination={folder}")
        archives.append(done.stdout.partition(": ")[2].strip())
    run("helm", "repo", "index", folder)
    return archives


@contextmanager
def registry(folder, *, login=False):
    """Run a registry. With `login` it has TLS and needs a password, and else it has neither.

    It has a `host`, a `url`, `push(archive)`, and `variables` that give Helm its CA and the login.
    """
    config = {
        "version": "0.1",
        "storage": {"filesystem": {"rootdirectory": str(folder / "data")}},
        "http": {"addr": "127.0.0.1:0"},
    }
    variables = {"HOME": str(folder / "home")}
    write_tree(folder, {"passwords": f"{USER}:{_BCRYPT}\n"})
    if login:
        certificate, key = str(folder / "tls.crt"), str(folder / "tls.key")
        subject = ["-subj", "/CN=registry", "-addext", "subjectAltName=IP:127.0.0.1"]
        curve = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes"]
        run("openssl", "req", "-x509", *curve, *subject, "-out", certificate, "-keyout", key)
        config["http"]["tls"] = {"certificate": certificate, "key": key}
        config["auth"] = {"htpasswd": {"realm": "test", "path": str(folder / "passwords")}}
        variables |= {"SSL_CERT_FILE": certificate, "DOCKER_CONFIG": str(folder / "docker")}
    write_tree(folder, {"config.yaml": json.dumps(config)})
    log = folder / "log"
    command = [require("docker-registry"), "serve", folder / "config.yaml"]
    with log.open("w") as out, subprocess.Popen(command, stdout=out, stderr=out) as process:
        try:
            while not (found := re.search(r"listening on ([\d.:]+)", log.read_text())):
                assert process.poll() is None, log.read_text()
                time.sleep(0.02)
            host = found[1]
            logins = {"auths": {host: {"auth": BASIC}}}
            write_tree(folder, {"docker/config.json": json.dumps(logins)})
            url = f"oci://{host}/charts"

            def push(archive):
                """Push an archive, and return its manifest's digest."""
                plain = [] if login else ["--plain-http"]
                done = run("helm", "push", archive, url, *plain, env=variables)
                return re.search(r"Digest: (\S+)", done.stdout + done.stderr)[1]

            yield SimpleNamespace(host=host, url=url, push=push, variables=variables, log=log)
        finally:
            process.kill()
