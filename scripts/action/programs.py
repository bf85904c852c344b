"""Run krm-reloader and Git for the action."""

import hashlib
import os
import secrets
import shlex
import subprocess
import sys

FINDING = 3
Run = subprocess.CompletedProcess[str]


def log(text: str) -> None:
    """Print text to the job's log. A file's name in the text cannot give the runner a command."""
    resume = secrets.token_hex(16)
    print(f"::stop-commands::{resume}\n{text}\n::{resume}::", flush=True)


def run_repo(command: str, *flags: str) -> Run:
    """Run a `repo` command with the workflow's arguments, and log its output."""
    program = [sys.executable, "-I", "-m", "krm_reloader", "repo", command]
    hosts = [f"--allow-host={host}" for host in os.environ["ALLOW_HOSTS"].split()]
    words = [*program, *flags, *hosts, *shlex.split(os.environ["ARGUMENTS"])]
    done = subprocess.run(words, capture_output=True, encoding="utf-8")
    log(done.stderr + done.stdout)
    return done


def name_use() -> str:
    """Return a digest that tells this use of the action from a use on other apps."""
    return hashlib.sha256(repr([os.getcwd(), os.environ["ARGUMENTS"]]).encode()).hexdigest()[:12]


def is_ancestor(commit: str, descendant: str) -> bool:
    """Say whether the clone has both commits, and `commit` is in the history of `descendant`."""
    words = ["git", "merge-base", "--is-ancestor", commit, descendant]
    return subprocess.run(words, capture_output=True).returncode == 0
