"""Evaluate Jsonnet files whose imports all lie in the repository.

They run in a second process, since nothing can interrupt the interpreter in ours.
"""

import json
import pickle
import sys
from collections.abc import Sequence
from copy import copy
from importlib.util import find_spec
from pathlib import Path

from krm_reloader import processes
from krm_reloader.manifests.files import Text
from krm_reloader.render.model import Directory, JsonnetVariable, unavailable
from krm_reloader.render.path_guard import PathGuard
from krm_reloader.results import ReloaderError, Result, failure
from krm_reloader.yamltext.render import dump


def evaluate(
    guard: PathGuard, folder: Path, paths: Sequence[Path], options: Directory, timeout: float
) -> dict[Path, Text]:
    """Return the objects of each file as a YAML stream."""
    file = guard.shown(paths[0])
    if not find_spec("_jsonnet"):
        cure = "install krm-reloader[jsonnet], or commit the rendered YAML"
        raise unavailable(f"is Jsonnet, which needs an optional package; {cure}", file=file)
    if guard.fill:
        # The second process cannot ask us for a file, and may import any file.
        list(guard.walk(guard.root))
        guard = copy(guard)
        guard.fill = None
    request = pickle.dumps((guard, folder, paths, options))
    words = processes.python_calling(f"{__name__}.serve")
    done = processes.run(words, "jsonnet", timeout=timeout, stdin=request)
    if done.returncode:
        message = (
            "jsonnet crashed or ran out of memory; look for infinite recursion or a very large "
            "value"
        )
        raise failure("render-failed", message, file=guard.shown(folder))
    reply: tuple[dict[Path, Text] | Exception, set[Path]] = pickle.loads(done.stdout)
    answer, asked = reply
    guard.asked.update(asked)
    if isinstance(answer, Exception):
        raise answer
    return answer


def serve() -> None:
    """Answer the request of `evaluate`, in the second process."""
    guard, folder, paths, options = pickle.load(sys.stdin.buffer)
    answer: dict[Path, Text] | Exception
    try:
        answer = {path: _evaluate_file(guard, folder, path, options) for path in paths}
    except (ReloaderError, OSError) as error:
        answer = error
    pickle.dump((answer, guard.asked), sys.stdout.buffer)


def _evaluate_file(guard: PathGuard, folder: Path, path: Path, options: Directory) -> Text:
    """Name the text in angle brackets, like a program's output: it is no file to write to."""
    import _jsonnet

    file = guard.shown(path)
    libraries = [
        guard.resolve(guard.root, name.lstrip("/"), "the Jsonnet library")
        for name in options.libraries
    ]
    # An import is sought beside the importing file, and then here from the last to the first.
    search_path = [folder, *filter(None, libraries)]
    refusals: list[ReloaderError] = []

    def load(importer: str, name: str) -> tuple[str, bytes]:
        for start in [Path(importer), *reversed(search_path)]:
            try:
                found = guard.resolve(start, name, f"{file}: the import")
            except ReloaderError as refusal:
                refusals.append(refusal)
                continue
            if found and found.is_file():
                refusals.clear()
                return str(found), found.read_bytes()
        raise RuntimeError(
            "no such file next to the importing file, in the app's folder or in the "
            "Application's jsonnet.libs folders"
        )

    try:
        output = _jsonnet.evaluate_snippet(
            str(path),
            guard.read(path).text,
            ext_vars=_values(options.variables, code=False),
            ext_codes=_values(options.variables, code=True),
            tla_vars=_values(options.arguments, code=False),
            tla_codes=_values(options.arguments, code=True),
            import_callback=load,
        )
    except (RuntimeError, ValueError) as error:
        lines = filter(str.strip, str(error).replace(f"{guard.root}/", "").splitlines())
        messages = (f"jsonnet: {line.expandtabs(2)}" for line in lines)
        failed = ReloaderError(
            *(Result("error", text, file=file).with_code("render-failed") for text in messages)
        )
        raise (refusals[0] if refusals else failed) from None
    value = json.loads(output)
    objects = value if isinstance(value, list) else [value]
    if not all(isinstance(item, dict) and item for item in objects):
        message = (
            "must evaluate to an object or an array of objects; change the file's top-level value"
        )
        raise failure("render-failed", message, file=file)
    return Text(f"<jsonnet {file}>", "---\n".join(map(dump, objects)))


def _values(variables: Sequence[JsonnetVariable], *, code: bool) -> dict[str, str]:
    last = {variable.name: variable for variable in variables}
    return {name: variable.value for name, variable in last.items() if variable.code == code}
