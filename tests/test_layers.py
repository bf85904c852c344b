import ast
import graphlib
import re

import pytest

from tests.support.programs import ROOT

PACKAGE = ROOT / "krm_reloader"
LAYERS = re.findall(r"(?m)^\| `(\w+)` \|", (ROOT / "docs/architecture.md").read_text())
MODULES = sorted(
    path
    for path in PACKAGE.rglob("*.py")
    if path.parent != PACKAGE or not path.stem.startswith("__")
)


def imported(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import, which these tests cannot follow"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


@pytest.mark.parametrize(
    "layer", sorted({path.relative_to(PACKAGE).parts[0].removesuffix(".py") for path in MODULES})
)
def test_a_layer_imports_only_those_that_the_architecture_lists_above_it(layer):
    own = [path for path in MODULES if path.relative_to(PACKAGE).parts[0] in (layer, f"{layer}.py")]
    used = {
        name.split(".")[1]
        for path in own
        for name in imported(path)
        if name.startswith("krm_reloader.")
    }
    assert used - {"__version__"} <= set(LAYERS[: LAYERS.index(layer) + 1])


def module_name(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


def import_graph(folder):
    """Map each file to the files that it imports, inside functions and for type checking too."""
    paths = {module_name(path): path for path in folder.rglob("*.py")}
    return {
        module: {name if name in paths else name.rpartition(".")[0] for name in imported(path)}
        & paths.keys()
        for module, path in paths.items()
    }


def test_no_files_import_each_other_in_a_cycle():
    try:
        graphlib.TopologicalSorter(import_graph(PACKAGE)).prepare()
    except graphlib.CycleError as error:
        pytest.fail(" imports ".join(reversed(error.args[1])))


def test_no_test_file_is_imported():
    graph = import_graph(ROOT / "tests")
    assert [(test, used) for test in graph for used in graph[test] if ".test_" in used] == []
