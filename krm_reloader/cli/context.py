"""What every command does first: read the input, the config file and the environment."""

import os
from collections.abc import Iterator, Sequence
from functools import cache

from krm_reloader.cli.console import Console
from krm_reloader.cli.flags import Options
from krm_reloader.inputs import Input
from krm_reloader.manifests import files
from krm_reloader.manifests.fields import Data
from krm_reloader.manifests.files import Text
from krm_reloader.results import Result, failure
from krm_reloader.settings.load import (
    KEY_FILE_VARIABLE,
    KEY_VARIABLE,
    Layer,
    config_layer_in,
    load,
    lock_in,
)
from krm_reloader.settings.table import Origin, Settings
from krm_reloader.yamltext.nodes import value_at

_INERT_FIELDS = {"apiVersion", "kind", "metadata", "resources", "sortOptions", "buildMetadata"}
# Freeing a large input node by node takes longer than letting it go with the process.
_KEPT: list[Input] = []


def console_for(options: Options) -> Console:
    """Return the console that the options ask for."""
    return Console(verbose=options.verbose, quiet=options.quiet, log_file=options.log_file)


def read_input(
    paths: Sequence[str], options: Options, *, everything: bool = False, custom_kinds: bool = False
) -> Input:
    """Read files, folders or stdin as one set."""
    exclude = _exclude(options) if any(map(os.path.isdir, paths)) else ()
    texts = files.read(paths, exclude)
    templates = {text.file for text in texts if "{{" in text.text and _is_template(text)}
    given = Input(texts, everything=everything, custom_kinds=custom_kinds, templates=templates)
    _KEPT.append(given)
    if not options.allow_empty:
        names = [files.STDIN if path == "-" else path for path in paths or ["-"]]
        given.refuse_blank(", ".join(names))
    return given


def _is_template(text: Text) -> bool:
    return text.file != files.STDIN and files.is_chart_template(text.file)


def _exclude(options: Options) -> Sequence[str]:
    """Load the one setting that is needed before the input, and so before a functionConfig."""
    layers = [config_file_layer(options.config)] if options.config is not None else []
    layers.append(flag_layer(options))
    only = (layer._replace(values={"exclude": layer.values.get("exclude")}) for layer in layers)
    return load(only).exclude


def settings_for(given: Input, options: Options) -> Settings:
    """Load the settings: the config file, then a functionConfig, then the flags."""
    under = []
    if options.config is not None:
        under.append(config_layer_in(read_beside(given, options.config), options.config))
    settings = given.settings(under, [flag_layer(options)], lambda: hmac_key(given))
    settings.locks = [lock_in(text) for path in options.lock for text in read_beside(given, path)]
    settings.warnings += [*_unbuilt_overlays(given), *_plain_lists(given), *_passed_over(given)]
    return settings


def read_beside(given: Input, path: str) -> list[Text]:
    """Read a file that is no manifest, and note it so that `--in-place` sees if it is edited."""
    texts = _read_again(path)
    given.other_files |= {text.file: text.encoded() for text in texts if text.file != files.STDIN}
    return texts


def _read_again(path: str) -> list[Text]:
    """Read a path that a run may need twice. A pipe gives its content only once."""
    return files.read([path]) if os.path.isfile(path) else _read_once(path)


@cache
def _read_once(path: str) -> list[Text]:
    return files.read([path])


def flag_layer(options: Options) -> Layer:
    """Return the settings that the command line gives."""
    return Layer(options.settings, Origin(what="flag"))


def config_file_layer(path: str) -> Layer:
    """Read a file that holds one config object."""
    return config_layer_in(_read_again(path), path)


def hmac_key(given: Input | None = None) -> bytes:
    """Return the key that the environment gives, which is empty if it gives none."""
    key, path = os.environ.get(KEY_VARIABLE), os.environ.get(KEY_FILE_VARIABLE)
    if key or not path:
        return os.fsencode(key or "")
    try:
        with open(path, "rb") as stream:
            content = stream.read()
    except OSError as error:
        # The value is not shown: it may be the key itself, set in the wrong variable.
        message = f"cannot read the key file that {KEY_FILE_VARIABLE} points to ({error.strerror})"
        raise failure("file-unreadable", f"{message}; check the path and its permissions") from None
    if given:
        given.other_files[path] = content
    return content.removesuffix(b"\n")


def _passed_over(given: Input) -> list[Result]:
    message = (
        "is a Helm chart template, not valid YAML, so it is skipped; render the chart with helm "
        "template first"
    )
    return [Result("info", message, file=file) for file in given.passed_over]


def _plain_lists(given: Input) -> Iterator[Result]:
    """Warn about objects in a plain list, which is no shape that kubectl reads."""
    message = (
        "is a plain YAML list, so the objects in it are not read; put the objects under items in "
        "a kind: List"
    )
    for manifest in given.manifests:
        for document in manifest.documents:
            if isinstance(document.root, list) and value_at(document.root, (0, "apiVersion")):
                line = manifest.source.line(document.locate(()))
                file = manifest.file
                yield Result("warning", message, file=file, line=line).with_code("plain-list")


def _unbuilt_overlays(given: Input) -> list[Result]:
    """Warn about the first kustomization that would change the objects beside it."""
    read: set[str] = set()
    for manifest in given.manifests:
        folder, name = os.path.split(manifest.file)
        if name not in files.KUSTOMIZATIONS or not manifest.documents:
            continue
        read = read or {os.path.realpath(text.file) for text in given.texts}
        root = manifest.documents[0].root
        if isinstance(root, dict) and (
            root.keys() - _INERT_FIELDS or _lists_more(root, folder, read)
        ):
            message = (
                "is not built by this command, so its patches, generators and name changes are "
                f"ignored; build it first: kustomize build {folder or '.'} | krm-reloader"
            )
            file = manifest.file
            return [Result("warning", message, file=file).with_code("kustomization-unbuilt")]
    return []


def _lists_more(kustomization: Data, folder: str, read: set[str]) -> bool:
    """Say whether `resources` has a folder, a URL or a file that was not read."""
    entries = kustomization.get("resources")
    if not isinstance(entries, list):
        return False
    paths = (os.path.join(folder, str(entry)) for entry in entries)
    return any("\0" in path or os.path.realpath(path) not in read for path in paths)
