"""action.yml with `commit-stamps`, and the GitLab job, pushing to a real Git server on loopback."""

import base64
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.support.flux_repos import STAMPS
from tests.support.github import PullRequest
from tests.support.objects import load
from tests.support.programs import ROOT, run

SETTINGS = "apps/settings/configmap.yaml"
STALE = {"check": [3, "", ""], "plan": [0, "### Plan\n", ""]}


class GitHandler(BaseHTTPRequestHandler):
    """Hands a request to `git http-backend`, if the writer's token is its only login."""

    def do_GET(self):
        logins = [base64.b64decode(h.split()[1]) for h in self.headers.get_all("Authorization", [])]
        if [login.partition(b":")[2] for login in logins] != [b"writer"]:
            return self.wfile.write(b"HTTP/1.0 401 No\r\nWWW-Authenticate: Basic\r\n\r\n")
        path, _, query = self.path.partition("?")
        env = {
            "GIT_PROJECT_ROOT": str(self.server.root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "writer",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
        }
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        answer = run("git", "http-backend", stdin=body, env=env).stdout
        return self.wfile.write(b"HTTP/1.0 200 OK\r\n" + answer)

    do_POST = do_GET


@pytest.fixture
def pull(tmp_path, monkeypatch):
    """A pull request that edits a ConfigMap and not its stamps."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    pull = PullRequest(tmp_path)
    pull.repository.edit(SETTINGS, "info", "debug")
    pull.repository.commit()
    pull.remote = tmp_path / "shop/deploy.git"
    pull.git("clone", "--bare", ".", pull.remote)
    with HTTPServer(("127.0.0.1", 0), GitHandler) as server:
        server.root, pull.server = tmp_path, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield pull
        server.shutdown()


def ask_remote(pull, *arguments):
    return run("git", *arguments, cwd=pull.remote).stdout.strip()


def check_out_merge(pull, files):
    """Commit files to main, and check out its merge with the pull request, as GitHub does."""
    pull.git("checkout", "origin/main")
    pull.repository.write(files)
    pull.repository.stamp()
    pull.repository.commit()
    pull.git("update-ref", "refs/remotes/origin/main", "HEAD")
    pull.git("merge", "--no-ff", "bump")


def assert_not_committed(pull, reason, *event, **options):
    before = ask_remote(pull, "show-ref"), pull.repository.files(), pull.git("status", "-b", "-s")
    pull.run(3, *event, commit_stamps="true", **options)
    after = ask_remote(pull, "show-ref"), pull.repository.files(), pull.git("status", "-b", "-s")
    assert after == before
    assert f"They were not committed: {reason}" in pull.comments()[0]


def test_only_the_stamps_are_committed_on_the_head_and_only_once(pull):
    head = pull.git("rev-parse", "bump")
    check_out_merge(pull, {"README.md": "Only on main."})
    pull.repository.write({"kubeconfig": "An earlier step left this."})
    pull.git("config", f"http.{pull.server}/.extraheader", "AUTHORIZATION: basic am9i")
    before = pull.repository.files(), pull.git("rev-parse", "HEAD")
    pull.run(0, commit_stamps="true", working_directory="apps/settings")
    assert (pull.repository.files(), pull.git("rev-parse", "HEAD")) == before
    assert ask_remote(pull, "log", "-1", "--format=%P", "bump") == head
    changed = ask_remote(pull, "diff", "--name-status", head, "bump")
    assert changed == "M\tapps/web/krm-reloader.stamps.yaml"
    (comment,) = pull.comments()
    assert f"committed as {ask_remote(pull, 'rev-parse', 'bump')}" in comment
    assert "### Plan: 1 to restart" in comment
    # The run that the push starts commits nothing, even if its check disagrees.
    pull.git("fetch", pull.remote, "bump:bump")
    pull.git("merge", "bump")
    pull.answers = STALE
    assert_not_committed(pull, "the branch already ends", working_directory="apps/settings")


def test_a_file_that_stamp_creates_is_committed(pull):
    pull.git("rm", "apps/web/krm-reloader.stamps.yaml")
    kustomization = (ROOT / "examples/flux-repo/apps/web/kustomization.yaml").read_text()
    pull.repository.write({"apps/web/kustomization.yaml": kustomization})
    pull.repository.commit()
    pull.git("push", pull.remote, "bump")
    pull.answers = {"plan": STALE["plan"]}
    pull.run(0, commit_stamps="true", working_directory="clusters")
    assert ask_remote(pull, "diff", "--name-status", "bump^", "bump").split("\n") == [
        "A\tapps/web/krm-reloader.stamps.yaml",
        "M\tapps/web/kustomization.yaml",
    ]


def test_a_fork_the_default_branch_and_a_changed_checkout_get_no_commit(pull):
    pull.answers = STALE
    assert_not_committed(pull, "the branch is in a fork", payload=pull.payload("other/deploy"))
    assert_not_committed(pull, "the branch is the default", payload=pull.payload(branch="main"))
    assert_not_committed(pull, "the workflow was not", payload=pull.payload(state="closed"))
    pull.repository.edit(SETTINGS, "debug", "trace")
    assert_not_committed(pull, "a tracked file")
    assert "stamp" not in pull.read("repo-calls")


def test_stamps_that_do_not_make_the_check_pass_are_not_pushed(pull):
    pull.answers = STALE
    assert_not_committed(pull, "the check would still fail")
    pull.answers = {**STALE, "stamp": [0, "", ""]}
    assert_not_committed(pull, "they are stale only after a merge")


def test_stamps_that_conflict_with_the_base_are_not_pushed(pull):
    pull.answers = STALE
    text = pull.git("show", f"origin/main:{SETTINGS}")
    check_out_merge(pull, {SETTINGS: f"{text}\n  MORE: yes please\n"})
    assert_not_committed(pull, "they conflict with the base branch")


def test_a_deleted_branch_is_not_brought_back(pull):
    pull.answers = {"plan": STALE["plan"]}
    ask_remote(pull, "update-ref", "-d", "refs/heads/bump")
    assert_not_committed(pull, "the push failed")


def test_the_gitlab_job_in_the_docs_commits_the_stamps_once(pull):
    job = re.search(r"(?ms)^```yaml\n(stamps:.*?)^```", (ROOT / "docs/ci.md").read_text())
    script = "\n".join(load(job[1])[0]["stamps"]["script"])
    head = pull.git("rev-parse", "bump")
    env = {
        "CI_MERGE_REQUEST_SOURCE_BRANCH_SHA": head,
        "CI_MERGE_REQUEST_SOURCE_BRANCH_NAME": "bump",
        "CI_MERGE_REQUEST_DIFF_BASE_SHA": pull.git("rev-parse", "origin/main"),
        "CI_SERVER_PROTOCOL": "http",
        "CI_SERVER_FQDN": pull.server.removeprefix("http://"),
        "CI_PROJECT_PATH": "shop/deploy",
        "STAMPS_TOKEN": "writer",
    }
    check_out_merge(pull, {"README.md": "Only on main."})
    run("bash", "-ec", script, env=env, cwd=pull.repository.folder)
    assert ask_remote(pull, "log", "-1", "--format=%P", "bump") == head
    assert ask_remote(pull, "diff", "--name-only", head, "bump") == f"apps/web/{STAMPS}"
    pushed = env["CI_MERGE_REQUEST_SOURCE_BRANCH_SHA"] = pull.git("rev-parse", "HEAD")
    never_current = f"krm-reloader() {{ echo more >> README.md; }}\n{script}"
    run("bash", "-ec", never_current, env=env, cwd=pull.repository.folder, code=1)
    assert ask_remote(pull, "rev-parse", "bump") == pushed
