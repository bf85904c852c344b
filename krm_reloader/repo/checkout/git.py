"""Ask Git about a work tree and its revisions."""

import os
import subprocess
from collections.abc import Iterable, Mapping
from pathlib import Path

from krm_reloader.results import Result, failure


def _run(
    top: Path, *arguments: str, stdin: bytes = b"", variables: Mapping[str, str] = {}
) -> subprocess.CompletedProcess[bytes]:
    # Neither Git LFS nor a partial clone may fetch.
    offline = {"GIT_LFS_SKIP_SMUDGE": "1", "GIT_NO_LAZY_FETCH": "1", "GIT_OPTIONAL_LOCKS": "0"}
    # A Git hook is given these for its own repository, and paths in them may be relative.
    inherited = {
        name: value
        for name, value in os.environ.items()
        if name not in ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX")
    }
    try:
        return subprocess.run(
            ["git", "-C", str(top), *arguments],
            input=stdin,
            capture_output=True,
            env={**inherited, **offline, **variables},
        )
    except OSError as error:
        message = f"git cannot be run ({error.strerror}); install it, and put it on the PATH"
        raise failure("git-failed", message) from None


def _output(
    top: Path, *arguments: str, stdin: bytes = b"", variables: Mapping[str, str] = {}
) -> str:
    done = _run(top, *arguments, stdin=stdin, variables=variables)
    if done.returncode:
        raise failure("git-failed", f"git {arguments[0]} failed: {_complaint(done)}")
    return os.fsdecode(done.stdout)


def _complaint(done: subprocess.CompletedProcess[bytes]) -> str:
    return done.stderr.decode(errors="replace").strip().partition("\n")[0].removeprefix("fatal: ")


def _paths(listing: str) -> list[str]:
    return sorted({path.removesuffix("/") for path in listing.split("\0") if path})


def _joined(paths: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(path) + b"\0" for path in paths)


def find_top(folder: Path) -> Path:
    """Return the top of the work tree that holds `folder`."""
    done = _run(folder, "rev-parse", "--show-toplevel")
    if done.returncode:
        cure = "run this in a clone of the repository, or run git init"
        message = f"is not in a Git checkout ({_complaint(done)}); {cure}"
        raise failure("git-failed", message, file=str(folder))
    return Path(os.fsdecode(done.stdout).removesuffix("\n")).resolve()


def check_line_ends(top: Path) -> list[Result]:
    """Warn if the work tree's bytes are not those that a controller gets."""
    if _run(top, "config", "--type=bool-or-str", "core.autocrlf").stdout.strip() != b"true":
        return []
    message = (
        "core.autocrlf changes line ends, and so the hash of a generator's file; "
        "clone with -c core.autocrlf=input"
    )
    return [Result("warning", message).with_code("checkout-converted")]


def list_files(top: Path) -> list[str]:
    """List what `git add --all` would commit, and what is checked out of each submodule."""
    if _run(top, "config", "--type=bool", "core.sparseCheckout").stdout.strip() == b"true":
        message = (
            "is a sparse checkout, so apps would seem deleted; run git sparse-checkout disable"
        )
        raise failure("git-failed", message, file=str(top))
    found = []
    for path in _paths(
        _output(top, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    ):
        full = os.path.join(top, path)
        if os.path.islink(full) or os.path.isfile(full):
            found.append(path)
        elif os.path.exists(os.path.join(full, ".git")):
            found += [f"{path}/{inner}" for inner in list_files(top / path)]
    return found


def list_untracked(top: Path) -> list[str]:
    """List the files that are neither added nor ignored."""
    return _paths(_output(top, "ls-files", "-z", "--others", "--exclude-standard"))


def list_ignored(top: Path, paths: Iterable[str]) -> list[str]:
    """Return those of `paths` that `git add` would pass over."""
    done = _run(top, "check-ignore", "-z", "--stdin", stdin=_joined(paths))
    return _paths(os.fsdecode(done.stdout))


def list_submodules(top: Path, revision: str) -> list[str]:
    """List the paths of a revision's submodules."""
    rows = _output(top, "ls-tree", "-r", "-d", "-z", revision).split("\0")
    return [row.partition("\t")[2] for row in rows if row.startswith("160000")]


def list_remotes(top: Path) -> tuple[str, ...]:
    """Return the URL of each remote."""
    listing = os.fsdecode(_run(top, "config", "--get-regexp", r"^remote\..*\.url$").stdout)
    return tuple(line.partition(" ")[2] for line in listing.splitlines())


def find_commit(top: Path, revision: str) -> str:
    """Return the commit that `revision` names, which is empty if there is none."""
    done = _run(top, "rev-parse", "--verify", "-q", "--end-of-options", f"{revision}^{{commit}}")
    return done.stdout.decode().strip() if done.returncode == 0 else ""


def read_file(top: Path, revision: str, path: str) -> bytes:
    """Return a file of a revision, which is empty if the revision lacks the file."""
    return _run(top, "cat-file", "blob", f"{revision}:{path}").stdout


def find_merge_base(top: Path, revision: str) -> str:
    """Return the commit at which HEAD left `revision`."""
    named = find_commit(top, revision)
    if named and (found := _run(top, "merge-base", named, "HEAD").stdout.decode().strip()):
        return found
    problem = "shares no commit with HEAD" if named else "names no commit"
    if _output(top, "rev-parse", "--is-shallow-repository").strip() == "true":
        problem += " in this shallow clone"
        cure = "run git fetch --unshallow, or give actions/checkout fetch-depth: 0"
    elif not find_commit(top, "HEAD"):
        cure = "make the first commit"
    else:
        cure = "fetch it, or give --base another revision"
    raise failure("git-failed", f'the base "{revision}" {problem}; {cure}')


def export(top: Path, revision: str, into: Path, unchanged: Iterable[str]) -> list[str]:
    """List a revision's files, and write under `into` those that are not among `unchanged`."""
    index = {"GIT_INDEX_FILE": f"{into}.index"}
    _output(top, "read-tree", "--no-sparse-checkout", revision, variables=index)
    listed = set(_paths(_output(top, "ls-files", "-z", variables=index)))
    listed -= set(list_submodules(top, revision))
    wanted = _joined(listed.difference(unchanged))
    arguments = ("checkout-index", "-z", "--stdin", f"--prefix={into}/")
    _output(top, *arguments, stdin=wanted, variables=index)
    return sorted(listed)


def list_changed(top: Path, revision: str) -> list[str]:
    """List the tracked paths that differ between a revision and the work tree."""
    options = ("--name-only", "-z", "--no-renames", "--no-ext-diff", "--ignore-submodules=none")
    return _paths(_output(top, "diff", *options, revision, "--"))
