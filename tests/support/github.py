"""Run the steps of action.yml as a runner would, in a real clone, with a stand-in for `gh`."""

import json
import os
import re
import sys

from tests.support.flux_repos import Repository
from tests.support.objects import load
from tests.support.programs import ROOT, read_tree, run, write_tree

ACTION = load((ROOT / "action.yml").read_text())[0]
# Records each call, and picks the host and the token as `gh help environment` describes.
GH = """
import json, os, pathlib, sys
folder, words = pathlib.Path(os.environ["RUNNER_TEMP"]), " ".join(sys.argv[1:])
comments = json.loads((folder / "comments").read_text())
host = os.environ.get("GH_HOST", "github.com")
token = os.environ.get("GH_TOKEN" if host == "github.com" else "GH_ENTERPRISE_TOKEN")
with open(folder / "gh-calls", "a") as calls:
    print(host, words, file=calls)
if words == "pr view 7 --repo shop/deploy --json comments":
    sys.exit(print(json.dumps({"comments": comments})))
if token != "writer":
    sys.exit("HTTP 403")
sent = json.load(sys.stdin)
if len(sent["body"]) > 65536:
    sys.exit("HTTP 422")
if words == "api --method POST repos/shop/deploy/issues/7/comments --input -":
    url = f"pull/7#issuecomment-{len(comments)}"
    comments.append({"url": url, "viewerDidAuthor": True, **sent})
else:
    number = words.removeprefix("api --method PATCH repos/shop/deploy/issues/comments/")
    comments[int(number.removesuffix(" --input -"))].update(sent)
(folder / "comments").write_text(json.dumps(comments))
"""
# In place of the install: the project as it is on disk, which -I would not find. It records each
# `repo` command, and gives the answer in the file `answers` if that has one for the command.
PYTHON = f"""
import json, os, pathlib, runpy, sys
del sys.argv[:2]
if sys.argv[0] != "-m":
    sys.executable = __file__
    runpy.run_path(sys.argv[0], run_name="__main__")
    sys.exit()
folder = pathlib.Path(os.environ["RUNNER_TEMP"])
with open(folder / "repo-calls", "a") as calls:
    print(*sys.argv[3:], file=calls)
if answer := json.loads((folder / "answers").read_text()).get(sys.argv[3]):
    sys.stdout.write(answer[1]), sys.stderr.write(answer[2]), sys.exit(answer[0])
sys.path[0] = {str(ROOT)!r}
sys.argv[:2] = sys.argv[1:2]
runpy.run_module(sys.argv[0], run_name="__main__")
"""
FORGED = {"url": "#issuecomment-0", "viewerDidAuthor": False, "body": "<!-- krm-reloader plan -->"}
IDENTITY = ("-c", "user.name=t", "-c", "user.email=t@example.com")


class PullRequest:
    """The example repository with its stamps on `main`, and a checkout of the branch `bump`."""

    def __init__(self, folder):
        self.folder, self.server, self.answers = folder, "https://github.example", {}
        self.repository = Repository(folder / "git", read_tree(ROOT / "examples/flux-repo"))
        self.repository.stamp()
        self.repository.commit()
        self.git("update-ref", "refs/remotes/origin/main", "HEAD")
        self.git("checkout", "-b", "bump")
        for path, script in {"bin/gh": GH, "krm-reloader/bin/python": PYTHON}.items():
            write_tree(folder, {path: f"#!{sys.executable}{script}"})
            (folder / path).chmod(0o755)
        write_tree(folder, {"comments": json.dumps([FORGED]), "gh-calls": "", "repo-calls": ""})

    def git(self, *arguments):
        return run("git", *IDENTITY, *arguments, cwd=self.repository.folder).stdout.strip()

    def payload(self, source="shop/deploy", branch="bump", **fields):
        head = {"ref": branch, "sha": self.git("rev-parse", "bump"), "repo": {"full_name": source}}
        base = {"ref": "main", "repo": {"default_branch": "main"}}
        return {"pull_request": {"number": 7, "state": "open", "head": head, "base": base} | fields}

    def run(self, code, event="pull_request", payload=None, step="report", env=None, **inputs):
        """Run the step with this id, and return its log."""
        given = {name: about["default"] for name, about in ACTION["inputs"].items()}
        given |= {name.replace("_", "-"): value for name, value in inputs.items()}
        context = {f"inputs.{name}": value for name, value in given.items()}
        context["inputs.token"] = inputs.get("token", "writer")
        context["steps.cache.outputs.folder"] = f"{self.folder}/krm-reloader-cache"
        (found,) = (each for each in ACTION["runs"]["steps"] if each.get("id") == step)
        payload = self.payload() if payload is None else payload
        files = {"event": json.dumps(payload), "answers": json.dumps(self.answers)}
        write_tree(self.folder, {**files, "summary": "", "output": ""})
        environment = {
            **{name: context[re.sub("[${ }]", "", text)] for name, text in found["env"].items()},
            "PATH": f"{self.folder}/bin:{os.environ['PATH']}",
            "RUNNER_TEMP": str(self.folder),
            "GITHUB_ACTION_PATH": str(ROOT),
            "GITHUB_EVENT_NAME": event,
            "GITHUB_EVENT_PATH": f"{self.folder}/event",
            "GITHUB_OUTPUT": f"{self.folder}/output",
            "GITHUB_REPOSITORY": "shop/deploy",
            "GITHUB_SERVER_URL": self.server,
            "GITHUB_STEP_SUMMARY": f"{self.folder}/summary",
            **(env or {}),
        }
        folder = self.repository.folder / given["working-directory"]
        done = run("bash", "-ec", found["run"], env=environment, cwd=folder, code=None)
        assert (done.returncode, "Traceback" in done.stderr) == (code, False), done
        return done.stdout

    def read(self, name):
        return (self.folder / name).read_text()

    def comments(self):
        forged, *ours = json.loads(self.read("comments"))
        assert forged == FORGED
        return [comment["body"] for comment in ours]
