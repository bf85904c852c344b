"""action.yml: what it checks and reports on each event, and its lint."""

import json
import re
import shutil

import pytest
from markdown_it import MarkdownIt

from tests.support.argocd_repos import application, chart
from tests.support.chart_servers import package, serving
from tests.support.flux_repos import kustomization
from tests.support.github import ACTION, PullRequest
from tests.support.objects import dump
from tests.support.programs import ROOT, read_tree, require, run, write_tree

NO_CHANGES = "### Plan: no changes\n"


@pytest.fixture
def pull(tmp_path):
    return PullRequest(tmp_path)


def bump_image(pull):
    pull.repository.edit("apps/web/deployment.yaml", "1.4.2", "1.5.0")
    pull.repository.commit()


def commit_to_main(pull):
    pull.repository.commit()
    pull.git("update-ref", "refs/remotes/origin/main", "HEAD")


def test_one_comment_follows_the_pull_request(pull):
    pull.repository.edit("apps/settings/configmap.yaml", "info", "debug")
    pull.run(3)
    (comment,) = pull.comments()
    assert "**The stamps are stale.**" in comment
    assert "[stamps-stale]" in comment
    pull.repository.stamp()
    pull.run(0, arguments="'clusters/prod'")
    (comment,) = pull.comments()
    assert comment.startswith("<!-- krm-reloader plan -->\n")
    assert "### Plan: 1 to restart, 1 to update" in comment
    assert "stale" not in comment
    pull.repository.write({"apps/web/deployment.yaml": "a: ["})
    pull.run(1, check="false")
    (comment,) = pull.comments()
    assert "**`krm-reloader repo plan` failed**" in comment
    assert re.search("- `+ error: .*deployment.yaml", comment)
    assert {call.split()[0] for call in pull.read("gh-calls").splitlines()} == {"github.example"}


def test_a_plan_that_fails_after_its_report_is_posted_with_its_errors(pull):
    printed = "krm-reloader: warning: mild\nkrm-reloader: info: chat\nkrm-reloader: error: broken\n"
    pull.answers = {"check": [1, "", printed], "plan": [1, "### Plan: 1 to restart\n", printed]}
    pull.run(1)
    (comment,) = pull.comments()
    assert re.findall("(?m)^- ` (.*) `$", comment) == ["error: broken", "warning: mild"]
    assert "may miss restarts" in comment
    assert comment.endswith("### Plan: 1 to restart\n")


def test_a_warning_is_only_text_in_the_comment(pull):
    texts = ["@octocat [a](b) <img src=x> </details>", "``` **b** `", "`" * 5_000]
    warnings = [f"warning: {text}" for text in texts]
    pull.answers = {"plan": [0, NO_CHANGES, "".join(f"krm-reloader: {w}\n" for w in warnings)]}
    pull.run(0, check="false")
    inlines = [token.children for token in MarkdownIt().parse(*pull.comments()) if token.children]
    assert [[(part.type, part.content) for part in inline] for inline in inlines] == [
        [("code_inline", warnings[0])],
        [("code_inline", warnings[1])],
        [("code_inline", f"{warnings[2][:1_000]} (cut short)")],
        [("text", "Plan: no changes")],
    ]


@pytest.mark.parametrize(("lines", "cuts"), [(5_990, 1), (9_000, 2)])
def test_a_long_plan_and_many_warnings_fit_in_a_comment(pull, lines, cuts):
    warnings = "".join(f"krm-reloader: warning: number {number}\n" for number in range(5_000))
    pull.answers = {"plan": [0, "- `web-1`\n" * lines, warnings]}
    pull.run(0, check="false")
    (comment,) = pull.comments()
    assert "Warnings (5000)" in comment
    assert comment.count("`\n\nThe rest does not fit.") == cuts


def test_a_forks_token_leaves_the_plan_in_the_summary(pull):
    bump_image(pull)
    log = pull.run(3, token="reader", check="false", fail_on="restart")
    assert "::warning::The comment was not written" in log
    assert "1 to restart" in pull.read("summary")


def test_a_checkout_without_the_pull_request_is_refused(pull):
    bump_image(pull)
    pull.git("checkout", "origin/main")
    for event in ("pull_request", "pull_request_target"):
        assert "::error::The checkout does not contain" in pull.run(1, event)
    # The default branch, when the base is another branch.
    pull.git("commit", "--allow-empty", "--message=Other")
    pull.run(1, "pull_request_target")
    assert "nothing was checked" in pull.comments()[0]
    assert pull.read("repo-calls") == ""
    pull.git("merge", "bump")
    pull.run(0, "pull_request_target", check="false")
    assert "1 to restart" in pull.comments()[0]


def test_a_merge_queue_honours_fail_on(pull):
    bump_image(pull)
    payload = {"merge_group": {"base_ref": "refs/heads/main"}}
    pull.run(3, "merge_group", payload, check="false", fail_on="restart")
    assert "1 to restart" in pull.read("summary")
    assert pull.read("gh-calls") == ""


def test_a_push_and_a_merged_pull_request_are_only_checked(pull):
    assert "Stamps are current." in pull.run(0, "push", {})
    pull.answers = {"check": [3, "", ""]}
    pull.run(3, payload=pull.payload(merged=True))
    assert (pull.read("repo-calls"), pull.read("gh-calls")) == ("check\ncheck\n", "")


def test_each_command_gets_the_allowed_hosts(pull):
    pull.answers = {"check": [0, "", ""], "plan": [0, NO_CHANGES, ""]}
    pull.run(0, allow_hosts="127.0.0.1:1\n127.0.0.1:2 \n", arguments="-- clusters")
    ending = " --allow-host=127.0.0.1:1 --allow-host=127.0.0.1:2 -- clusters"
    assert [call.endswith(ending) for call in pull.read("repo-calls").splitlines()] == [True, True]


def test_a_chart_is_fetched_only_from_an_allowed_host_and_is_then_in_the_cache(pull):
    files = {path.removeprefix("web/"): text for path, text in chart("web").items()}
    package(pull.folder / "charts", files, "1.0.0")
    with serving(pull.folder / "charts") as server:
        source = {"repoURL": server.url, "chart": "web", "targetRevision": "1.0.0"}
        pull.repository.write({"argocd/app.yaml": application("shop", source)})
        pull.run(0, "push", {}, arguments="argocd")
        assert server.requests == []
        pull.run(0, "push", {}, arguments="argocd", allow_hosts=server.url.removeprefix("http://"))
        assert "/web-1.0.0.tgz" in server.requests
    assert read_tree(pull.folder / "krm-reloader-cache")


def test_without_always_comment_only_a_restart_starts_a_comment(pull):
    pull.repository.edit("apps/web/deployment.yaml", "\nspec:", "\nspec:\n  minReadySeconds: 5")
    pull.run(0, check="false", always_comment="false")
    assert pull.comments() == []
    assert "1 to update" in pull.read("summary")
    pull.repository.edit("apps/web/deployment.yaml", "1.4.2", "1.5.0")
    pull.run(0, check="false", always_comment="false")
    assert "1 to restart" in pull.comments()[0]
    pull.answers = {"plan": [0, json.dumps({"changes": []}), ""]}
    pull.run(0, check="false", always_comment="false")
    assert "1 to restart" not in pull.comments()[0]


def test_without_always_comment_a_warning_is_still_posted(pull):
    pull.answers = {"check": [0, "", "krm-reloader: warning: mild\n"], "plan": [0, NO_CHANGES, ""]}
    pull.run(0, always_comment="false")
    assert "warning: mild" in pull.comments()[0]


def test_without_always_comment_an_unseen_app_is_still_posted(pull):
    pull.repository.write({"clusters/prod/other.yaml": dump(kustomization("other", source="far"))})
    commit_to_main(pull)
    pull.run(0, check="false", always_comment="false", arguments="--quiet")
    assert "flux-system/other" in pull.comments()[0]


def test_without_always_comment_config_that_reaches_no_pod_is_still_posted(pull):
    pull.repository.write(read_tree(ROOT / "examples/flux-repo"))
    pull.git("rm", "apps/*/krm-reloader.stamps.yaml")
    commit_to_main(pull)
    pull.repository.edit("apps/settings/configmap.yaml", "info", "debug")
    pull.run(0, check="false", always_comment="false", arguments="--quiet")
    assert "Updates to check" in pull.comments()[0]


def test_the_action_and_the_workflow_in_the_docs_pass_their_linters(tmp_path):
    workflow = re.search(r"(?ms)^```yaml\n(on:.*?)^```", (ROOT / "docs/ci.md").read_text())
    local = re.sub(r"uses: \S+/krm-reloader@\S+", "uses: ./", workflow[1])
    write_tree(tmp_path, {".github/workflows/plan.yaml": local})
    shutil.copy(ROOT / "action.yml", tmp_path)
    run("git", "init", cwd=tmp_path)
    assert run("actionlint", cwd=tmp_path).stdout == ""
    # actionlint reads no composite action's steps, so it gets them as a reusable workflow.
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    job = {"runs-on": "ubuntu-24.04", "steps": ACTION["runs"]["steps"]}
    steps = dump({"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"action": job}})
    require("shellcheck")
    assert run("actionlint", "-", stdin=steps, code=None).stdout == ""
