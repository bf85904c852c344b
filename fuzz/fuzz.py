"""Coverage-guided fuzzing of the parsers and the editor, with atheris.

Usage: fuzz.py TARGET [libFuzzer options]. A failing input is saved as crash-*; pass that file
as an option to run it again.
"""

import gzip
import random
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["krm_reloader"]):
    from krm_reloader import ReloaderError, stamp
    from krm_reloader.manifests.files import Text
    from krm_reloader.render.archives import ArchiveError, pack, unpack
    from krm_reloader.repo.flux.envsubst import Opaque, SubstitutionError, substitute
    from krm_reloader.repo.flux.releases.target_path import set_target_path
    from krm_reloader.repo.locations.patching import apply_patch
    from krm_reloader.repo.stamps.baseline.file import parse_entries, write_text
    from krm_reloader.stamping.sources import locks  # noqa: F401  (instrumented on import)
    from krm_reloader.stamping.targets import release_values  # noqa: F401  (likewise)
    from krm_reloader.stamping.targets.post_renderer import PATCH_MARK
    from krm_reloader.yamltext import parse_json, parse_simple  # noqa: F401  (instrumented on import)
    from krm_reloader.yamltext.nodes import TextError
    from krm_reloader.yamltext.render import dump as dump_nodes
    from krm_reloader.yamltext.scalars import typed
    from krm_reloader.yamltext.whole_text import WholeText
    from tests.support.damage import SHAPES, check_any_input
    from tests.support.objects import config_map, dump, load, thing, workload
    from tests.support.styles import Writer, collections, random_edit
    from tests.support.values_edits import check_values_edit

APP = dump(config_map(), workload())
GOLDEN = Path(__file__).resolve().parents[1] / "tests/fixtures/golden"
VARIABLES = {"A": "shop.example.com", "B": "", "C": "é${A}"}


def manifests(text: str) -> None:
    """Any text is stamped rightly or refused clearly. Skimming must not change which."""
    strategy = ["env-vars", "annotations", "last-reloaded-from"][len(text) % 3]
    check_any_input(text.replace("unter2marke", ""), strategy)


def editor(text: str) -> None:
    """An edit of any document reads back as the intended data, or is refused."""
    source = WholeText(text if text.endswith("\n") else f"{text}\n")
    try:
        document = next(iter(source.documents()), None)
    except TextError:
        return
    if not document or not isinstance(document.root, dict | list) or len(document.aliases) > 8:
        return
    mappings = (node for _, node in collections(document.root) if isinstance(node, dict))
    if any(not isinstance(key, str) for mapping in mappings for key in mapping):
        return
    rng = random.Random(text)
    new = random_edit(rng, random_edit(rng, document.root))
    try:
        edited = source.edited([(document, new)])
    except TextError:
        return
    assert typed(WholeText(edited).documents()[0].root) == typed(new), (text, edited)


def settings(text: str) -> None:
    """Any text as a setting is read or refused clearly."""
    for name in ("namespaceSelector", "ignoreSources", "annotationKeys", "kinds", "configFiles"):
        with suppress(ReloaderError):
            stamp(APP, {name: text})


def substitution(text: str) -> None:
    """Any text is substituted or refused, and an unknown value leaves its placeholder whole."""
    with suppress(SubstitutionError, RecursionError):
        substitute(text, lambda name: VARIABLES.get(name, ""))
        kept = substitute(text, lambda _: Opaque(lambda placeholder: placeholder))
        assert kept == text or "$$" in text, (text, kept)
    assert substitute(text.replace("$", "$$"), VARIABLES.__getitem__) == text


def lock(text: str) -> None:
    """Any text as a lock is used or refused clearly, and its stamps are stable."""
    with suppress(ReloaderError):
        stamped = stamp(f"{(GOLDEN / 'lock.input.yaml').read_text()}---\n{text}").text
        assert stamp(stamped).text == stamped


def baseline(text: str) -> None:
    """Any text as a baseline is refused clearly, or gives entries that are written back whole."""
    try:
        entries = parse_entries(Text("baseline", text))
    except ReloaderError:
        return
    if entries:
        assert parse_entries(Text("baseline", write_text(entries))) == sorted(set(entries))


def release(patch: str) -> str:
    entry = {"kustomize": {"patches": [{"target": {"kind": "Deployment"}, "patch": patch}]}}
    spec = {"interval": "1h", "values": {"name": "cfg"}, "postRenderers": [entry]}
    return dump(config_map(), thing("helm.toolkit.fluxcd.io/v2", "HelmRelease", "shop", spec=spec))


def post_renderers(text: str) -> list:
    return load(text)[-1]["spec"]["postRenderers"]


def post_renderer(text: str) -> None:
    """Whatever a patch holds, our entry comes last and once, and only ours is ever replaced."""
    given = release(text)
    stamped = stamp(given, {"edition": 2}).text
    *others, ours = post_renderers(stamped)
    assert ours == OUR_ENTRY
    is_ours = "krm-reloader.dev/" in text or text.startswith(PATCH_MARK)
    assert others == post_renderers(given) or (is_ours and not others)
    assert stamp(stamped, {"edition": 2}).text == stamped


def target_path(text: str) -> None:
    """Any path and text are set or refused, and what is set can be written as YAML."""
    path, _, value = text.partition("\n")
    values = {"a": {"b": [{}]}, "c": "d"}
    with suppress(ValueError):
        set_target_path(values, path, value, is_literal=len(text) % 4 == 0)
        assert typed(WholeText(dump_nodes(values)).documents()[0].root).keys() == values.keys()


def committed_patch(text: str) -> None:
    """Any text in the place of a committed patch is applied or refused, and changes no input."""
    data = workload()
    with suppress(TextError, ValueError):
        for document in WholeText(text).documents():
            apply_patch(data, document.root)
    assert data == workload()


def chart_archive(text: str) -> None:
    """Any tar file is refused clearly, or gives paths that stay inside the chart's folder."""
    blocks = bytearray(text.encode())
    # Mend the checksum of each header, or hardly any change would get past it.
    for start in range(0, len(blocks) - 511, 512):
        if blocks[start + 257 : start + 262] == b"ustar":
            blocks[start + 148 : start + 156] = b" " * 8
            blocks[start + 148 : start + 155] = b"%06o\0" % sum(blocks[start : start + 512])
    with suppress(ArchiveError):
        chart = unpack(gzip.compress(blocks, 1))
        assert all(not {"", ".", ".."} & set(name.split("/")) for name in chart), list(chart)
        assert unpack(pack(chart)) == chart


TAR = gzip.decompress(pack({"Chart.yaml": b"name: a", f"templates/{'a' * 120}": b"b"}))
OUR_ENTRY = post_renderers(stamp(release(""), {"edition": 2}).text)[-1]

TARGETS = {
    "target-path": (target_path, ["a.b[1].c\n{x,1},e=null", "f\\.g\n'h'"]),
    "committed-patch": (
        committed_patch,
        ["- {op: add, path: /spec/template/spec/containers/0/env/-, value: a}", "spec: {a: b}"],
    ),
    "chart-archive": (chart_archive, [TAR[:3584].decode()]),
    "substitution": (substitution, ["${A%%.*} ${A//./-} ${B:=${A:0:4}} $${A} ${#C} ${A#[a-s]?}"]),
    "baseline": (baseline, [(GOLDEN / "baseline.expected.yaml").read_text()]),
    "lock": (lock, [(GOLDEN / "lock.expected.yaml").read_text()]),
    "post-renderer": (post_renderer, [OUR_ENTRY["kustomize"]["patches"][0]["patch"]]),
    "manifests": (manifests, list(SHAPES.values())),
    "editor": (editor, [Writer(random.Random(seed)).document() for seed in range(300)]),
    "chart-values": (
        check_values_edit,
        ["a: {} # c\nb:\n  c: ~\n", *(Writer(random.Random(n)).document() for n in range(100))],
    ),
    "settings": (
        settings,
        [
            "a in (b,c),!d,e>1",
            "Secret/a*/b",
            "auto=a/b",
            "[{group: apps, kind: Deployment, podAnnotations: 'spec.a[].b', "
            "references: [{shape: container, path: 'spec.template.spec.containers[]'}], "
            "warnWhen: [{path: spec, in: [a], message: m}]}]",
            "[{configMap: cfg, key: a, format: json, set: {a.b: 1}, dynamic: [a]}]",
        ],
    ),
}


def main() -> None:
    check, seeds = TARGETS[sys.argv[1]]
    with tempfile.TemporaryDirectory() as folder:
        for number, seed in enumerate(seeds):
            Path(folder, str(number)).write_bytes(seed.encode())
        options = sys.argv[2:]
        corpus = [folder] if all(option.startswith("-") for option in options) else []
        atheris.Setup(
            [sys.argv[0], *options, *corpus], lambda data: check(data.decode(errors="ignore"))
        )
        atheris.Fuzz()


if __name__ == "__main__":
    main()
