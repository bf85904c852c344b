"""action.yml: which runs may save the cache."""

import pytest

from tests.support.github import ACTION, PullRequest

MAIN = "refs/heads/main"


@pytest.fixture(scope="module")
def pull(tmp_path_factory):
    return PullRequest(tmp_path_factory.mktemp("pull"))


def choose_cache(pull, event="push", ref=MAIN, sha=None, folder="", **inputs):
    env = {"GITHUB_REF": ref, "GITHUB_SHA": sha or pull.git("rev-parse", "HEAD")}
    pull.run(0, event, step="cache", env={**env, "KRM_RELOADER_CACHE": folder}, **inputs)
    return dict(line.split("=", 1) for line in pull.read("output").splitlines())


@pytest.mark.parametrize(
    ("event", "ref", "sha", "saves"),
    [
        ("push", MAIN, None, "true"),
        ("schedule", MAIN, None, "true"),
        ("workflow_dispatch", MAIN, None, "true"),
        ("pull_request", "refs/pull/7/merge", None, "true"),
        # The job checked out something other than the event's commit, such as a pull request.
        ("workflow_dispatch", MAIN, "0" * 40, "false"),
        # When a pull request is merged, its `closed` event has the base branch as its ref.
        ("pull_request", MAIN, None, "false"),
        ("pull_request_target", MAIN, None, "false"),
        ("workflow_run", MAIN, None, "false"),
        ("issue_comment", MAIN, None, "false"),
        ("merge_group", "refs/heads/gh-readonly-queue/main/pr-7", None, "false"),
    ],
)
def test_a_pull_request_never_saves_in_the_scope_of_a_branch(pull, event, ref, sha, saves):
    assert choose_cache(pull, event, ref, sha)["save"] == saves


def test_the_folder_is_the_jobs_own_unless_the_workflow_names_one(pull):
    assert choose_cache(pull)["folder"] == f"{pull.folder}/krm-reloader-cache"
    assert choose_cache(pull, folder="/var/cache/k")["folder"] == "/var/cache/k"
    named = choose_cache(pull, folder="../k", working_directory="apps")
    assert named["folder"] == f"{pull.repository.folder}/k"


def test_each_use_of_the_action_has_its_own_key(pull):
    uses = [{}, {}, {"arguments": "a,\nb"}, {"working_directory": "apps"}]
    assert len({choose_cache(pull, **inputs)["prefix"] for inputs in uses}) == 3


def test_the_cache_is_off_by_default_and_saved_only_where_that_is_allowed():
    assert ACTION["inputs"]["cache"]["default"] == "false"
    steps = [step for step in ACTION["runs"]["steps"] if "uses" in step]
    assert {step["uses"].partition("@")[0]: step["if"] for step in steps} == {
        "actions/cache/restore": "inputs.cache == 'true'",
        "actions/cache/save": (
            "${{ !cancelled() && inputs.cache == 'true' && steps.cache.outputs.save == 'true' }}"
        ),
    }
