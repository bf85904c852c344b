"""Ask Git about a work tree and its revisions."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from subprocess import CompletedProcess

from krm_reloader import processes
from krm_reloader.repo.checkout.index import Index
from krm_reloader.results import failure

SUBMODULE = "160000"

# The name, in lower case, and the value of each setting. A later entry wins over an earlier entry.
Config = Sequence[tuple[str, str]]
# A file's mode, its blob's id and its path.
Entry = tuple[str, str, str]

_TIMEOUT = 600


def _run(
    top: Path,
    *arguments: str,
    stdin: bytes = b"",
    variables: Mapping[str, str] = {},
    is_background: bool = False,
) -> "CompletedProcess[bytes]":
    # Neither Git LFS nor a partial clone may fetch.
    offline = {"GIT_LFS_SKIP_SMUDGE": "1", "GIT_NO_LAZY_FETCH": "1", "GIT_OPTIONAL_LOCKS": "0"}
    # Git gives a hook these variables for the hook's own repository, and `top` may be another.
    inherited = {
        name: value
        for name, value in os.environ.items()
        if name not in ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX")
    }
    words, environment = ["git", "-C", str(top), *arguments], {**inherited, **offline, **variables}
    try:
        return processes.run(
            words,
            "git",
            timeout=_TIMEOUT,
            env=environment,
            stdin=stdin,
            is_background=is_background,
        )
    except processes.TimedOut:
        message = (
            f"git {arguments[0]} timed out after {_TIMEOUT} s; check whether git status also hangs"
        )
    except OSError as error:
        message = f"git cannot be run ({error.strerror}); install it, and put it on the PATH"
    raise failure("git-failed", message)


def _ask(
    top: Path,
    *arguments: str,
    stdin: bytes = b"",
    variables: Mapping[str, str] = {},
    is_background: bool = False,
) -> str:
    done = _run(top, *arguments, stdin=stdin, variables=variables, is_background=is_background)
    if done.returncode:
        raise failure("git-failed", f"git {arguments[0]} failed: {_read_complaint(done)}")
    return os.fsdecode(done.stdout)


def _read_complaint(done: "CompletedProcess[bytes]") -> str:
    return done.stderr.decode(errors="replace").strip().partition("\n")[0].removeprefix("fatal: ")


def _split_paths(listing: str) -> list[str]:
    return sorted({path.removesuffix("/") for path in listing.split("\0") if path})


def _join_paths(paths: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(path) + b"\0" for path in paths)


def find_top(folder: Path) -> Path:
    """Return the top of the work tree that holds `folder`."""
    done = _run(folder, "rev-parse", "--show-toplevel")
    if done.returncode:
        cure = "run this command inside a clone of the repository, or run git init"
        message = f"is not in a Git checkout ({_read_complaint(done)}); {cure}"
        raise failure("git-failed", message, file=str(folder))
    return Path(os.fsdecode(done.stdout).removesuffix("\n")).resolve()


def read_config(top: Path) -> Config:
    """Return the settings that apply to a work tree. A setting with no value is true."""
    rows = (row.partition("\n") for row in _ask(top, "config", "-z", "--list").split("\0"))
    return [(name, value if has_value else "true") for name, has_value, value in rows if name]


def is_on(config: Config, name: str) -> bool:
    """Say whether a setting has a value other than false."""
    return dict(config).get(name, "").lower() not in ("", "0", "false", "no", "off")


def is_normalized(top: Path, path: str, config: Config) -> bool:
    """Say whether `git add` would turn a file's CRLF into LF. See gitattributes(5)."""
    arguments = ("-z", "--eol", "--cached", "--others", "--", f":(literal){path}")
    words = _ask(top, "ls-files", *arguments).partition("\t")[0].split()
    if "attr/text" in words or "attr/-text" in words:
        return "attr/text" in words
    is_auto = "attr/text=auto" in words or is_on(config, "core.autocrlf")
    return is_auto and not {"i/crlf", "i/mixed", "w/-text"}.intersection(words)


def read_index(top: Path) -> Index:
    """Return Git's index."""
    return Index("\0" + _ask(top, "ls-files", "-z", "--stage", "-v"))


def list_touched(top: Path) -> list[str]:
    """List the files that may differ from the index, or that are deleted."""
    return _scan(top, "diff-files", "-z", "--name-only", "--ignore-submodules")


def list_new(top: Path, variables: Mapping[str, str] = {}) -> list[str]:
    """List the files that are neither ignored nor added."""
    return _scan(top, "ls-files", "-z", "--others", "--exclude-standard", variables=variables)


def _scan(top: Path, *arguments: str, variables: Mapping[str, str] = {}) -> list[str]:
    """Git looks at every file, in up to 20 threads. A lower priority leaves a core for our code."""
    return _split_paths(_ask(top, *arguments, variables=variables, is_background=True))


def list_untracked(top: Path) -> list[str]:
    """List the files that are neither ignored nor added. In a hook, that is added to the commit."""
    return list_new(top, _find_hook_index(top))


def _find_hook_index(top: Path) -> dict[str, str]:
    """`git commit PATH` and `git commit --all` give a hook the index of what they will commit."""
    if not (named := os.environ.get("GIT_INDEX_FILE")):
        return {}
    index = (top / named).resolve()
    own_folder = Path(_ask(top, "rev-parse", "--absolute-git-dir").removesuffix("\n")).resolve()
    return {"GIT_INDEX_FILE": str(index)} if index.parent == own_folder else {}


def list_ignored(top: Path, paths: Iterable[str]) -> list[str]:
    """Return those of `paths` that `git add` would pass over."""
    done = _run(top, "check-ignore", "-z", "--stdin", stdin=_join_paths(paths))
    return _split_paths(os.fsdecode(done.stdout))


def list_revision(top: Path, revision: str) -> list[Entry]:
    """List the files, symlinks and submodules of a revision."""
    rows = (row.partition("\t") for row in _ask(top, "ls-tree", "-r", "-z", revision).split("\0"))
    return [(head[:6], head.rpartition(" ")[2], path) for head, _, path in rows if path]


def read_file(top: Path, revision: str, path: str) -> bytes:
    """Return a file of a revision, or nothing if the revision has no such file."""
    return _run(top, "cat-file", "blob", f"{revision}:{path}").stdout if revision else b""


def list_submodules(top: Path, revision: str) -> list[str]:
    """List the paths of a revision's submodules."""
    rows = _ask(top, "ls-tree", "-r", "-d", "-z", revision).split("\0")
    return [row.partition("\t")[2] for row in rows if row.startswith(SUBMODULE)]


def find_commit(top: Path, revision: str) -> str:
    """Return the commit that `revision` names, which is empty if there is none."""
    done = _run(top, "rev-parse", "--verify", "-q", "--end-of-options", f"{revision}^{{commit}}")
    return done.stdout.decode().strip() if done.returncode == 0 else ""


def find_merge_base(top: Path, revision: str) -> str:
    """Return the commit at which HEAD left `revision`."""
    named = find_commit(top, revision)
    if named and (found := _run(top, "merge-base", named, "HEAD").stdout.decode().strip()):
        return found
    problem = (
        "has no common ancestor with HEAD" if named else "is not a known commit, branch or tag"
    )
    if _is_shallow(top):
        problem += " in this shallow clone"
        cure = "run git fetch --unshallow, or set fetch-depth: 0 in actions/checkout"
    elif not find_commit(top, "HEAD"):
        cure = "make the first commit"
    else:
        cure = "fetch it, or pass another revision to --base"
    raise failure("git-failed", f'the base "{revision}" {problem}; {cure}')


def export(top: Path, entries: Iterable[Entry], folder: str) -> None:
    """Write files under a folder as a checkout would, with filters such as git-crypt."""
    index = {"GIT_INDEX_FILE": f"{folder}.index"}
    rows = _join_paths(f"{mode} {blob}\t{path}" for mode, blob, path in entries)
    _ask(top, "update-index", "--no-split-index", "-z", "--index-info", stdin=rows, variables=index)
    _ask(top, "checkout-index", "--all", f"--prefix={folder}/", variables=index)


def list_changed(top: Path, revision: str) -> list[str]:
    """List the tracked paths that differ between a revision and the work tree."""
    options = ("--name-only", "-z", "--no-renames", "--no-ext-diff", "--ignore-submodules=none")
    return _split_paths(_ask(top, "diff", *options, revision, "--"))


def list_changed_since_line(top: Path, revision: str, path: str, line: str) -> list[str] | None:
    """List the paths that changed up to `revision`, after a file's matching line last changed.

    Return None if the clone lacks that history.
    """
    search = ("log", "-1", "--first-parent", "-m", "-s", "--format=%H %P", f"-G{line}", revision)
    found = _run(top, *search, "--", f":(literal){path}").stdout.decode().split()
    if not found or (len(found) == 1 and _is_shallow(top)):
        return None
    return _split_paths(_ask(top, "diff-tree", "-r", "-z", "--name-only", found[0], revision))


def _is_shallow(top: Path) -> bool:
    return _ask(top, "rev-parse", "--is-shallow-repository").strip() == "true"
