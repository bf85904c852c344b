"""Keep one comment on a pull request, with GitHub's `gh` program."""

import json
import os
import subprocess
from urllib.parse import quote, urlsplit


def keep_comment(number: int, name: str, text: str, *, may_post: bool) -> None:
    """Update the comment of this name that the token's user wrote, or else post it if allowed."""
    repository = os.environ["GITHUB_REPOSITORY"]
    marker = f"<!-- krm-reloader {quote(name)} -->"
    listed = _run_gh("pr", "view", str(number), "--repo", repository, "--json", "comments")
    method, path = "POST", f"{number}/comments"
    for comment in json.loads(listed)["comments"]:
        if comment["viewerDidAuthor"] and comment["body"].startswith(marker):
            method, path = "PATCH", f"comments/{comment['url'].rpartition('-')[2]}"
    if method == "POST" and not may_post:
        return
    body = json.dumps({"body": f"{marker}\n{text}"})
    address = f"repos/{repository}/issues/{path}"
    _run_gh("api", "--method", method, address, "--input", "-", stdin=body)


def _run_gh(*arguments: str, stdin: str = "") -> str:
    # For a GitHub Enterprise Server, gh reads GH_ENTERPRISE_TOKEN in place of GH_TOKEN.
    environment = {
        **os.environ,
        "GH_HOST": urlsplit(os.environ["GITHUB_SERVER_URL"]).netloc,
        "GH_ENTERPRISE_TOKEN": os.environ["GH_TOKEN"],
    }
    words = ["gh", *arguments]
    return subprocess.check_output(words, input=stdin, env=environment, encoding="utf-8")
