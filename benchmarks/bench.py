"""Time whole processes side by side, and print the tables of docs/performance.md.

Usage: bench.py [peers] [startup] [build] [memory] [scaling] [growth]. With no argument, all run.
KRM_RELOADER_CORPUS may name a folder that holds Argo CD's argocd-ha-install.yaml.
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import inputs
import yaml

ROOT = Path(__file__).resolve().parents[1]
CORPUS = Path(os.environ.get("KRM_RELOADER_CORPUS", ROOT.parent / "shared" / "corpus"))
OURS = ["krm-reloader", "--quiet"]
# By default kustomize also sorts the fields, which a KRM function need not do.
KUSTOMIZE = ["kustomize", "cfg", "cat", "--format=false"]
YQ = ["yq", '(select(.kind == "Deployment") | .spec.template.metadata.annotations.a) = "b"']
MIB = 1 << 20
STAMP = "STAKATER_"

# The output goes to a file, because yq takes /dev/null for a terminal and colours what it writes.
# A child's peak memory counts its parent's at the fork, so a small parent starts each one.
LAUNCHER = """
import os, sys, time
start = time.perf_counter()
out = [(os.POSIX_SPAWN_OPEN, 1, sys.argv[1], os.O_WRONLY, 0)]
child = os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ, file_actions=out)
_, status, usage = os.wait4(child, 0)
print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
sys.exit(bool(status))
"""


class Figure(NamedTuple):
    """The elapsed time, processor time and peak memory of a command."""

    seconds: float
    cpu_seconds: float
    mebibytes: float

    def __str__(self) -> str:
        return f"{self.seconds * 1000:.0f} ms, {self.mebibytes:.0f} MiB"


def run_with_output(command: list[str], text: str) -> tuple[Figure, str]:
    with tempfile.TemporaryFile() as stdin, tempfile.NamedTemporaryFile() as stdout:
        stdin.write(text.encode())
        stdin.seek(0)
        launch = [sys.executable, "-S", "-c", LAUNCHER, stdout.name, *command]
        figure = Figure(*map(float, subprocess.check_output(launch, stdin=stdin).split()))
        return figure, stdout.read().decode()


def run_once(command: list[str], text: str, proof: str = "") -> Figure:
    """Run a command on its stdin. `proof` is a text in its output that shows its work."""
    figure, output = run_with_output(command, text)
    if proof not in output:
        sys.exit(f"{' '.join(command)} did not do its work: its output lacks {proof}")
    return figure


def measure(runs: list[tuple[list[str], str]], rounds: int, proof: str = "") -> list[Figure]:
    """Run commands on their stdin in turns, so that all meet the same load. Return the medians."""
    by_round = [[run_once(command, text, proof) for command, text in runs] for _ in range(rounds)]
    return [
        Figure(*map(statistics.median, zip(*samples, strict=True)))
        for samples in zip(*by_round, strict=True)
    ]


def check_work(command: list[str], text: str, mark: str) -> None:
    """Exit unless the output has every object, no colours, and `mark` in every Deployment."""
    given, written = read_objects(text), read_objects(run_with_output(command, text)[1])
    deployments = [str(data) for data in written if data["kind"] == "Deployment"]
    if len(written) != len(given) or not deployments or any(mark not in d for d in deployments):
        sys.exit(f"{' '.join(command)} did not do its work")


def read_objects(text: str) -> list[dict]:
    """Parse a stream or a ResourceList. A terminal's colours are a syntax error."""
    documents = list(filter(None, yaml.load_all(text, yaml.CBaseLoader)))
    return documents[0]["items"] if documents[0]["kind"] == "ResourceList" else documents


def heading(*cells: str) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))


def row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def sized(name: str, text: str) -> str:
    return f"{name}, {len(text.encode()) / 1e6:.1f} MB"


def peers() -> None:
    streams = {
        "CRD-heavy, generated": inputs.crd_heavy(),
        "1,000 apps": inputs.apps(1000),
        "1,000 small apps": inputs.small_apps(1000),
        "The same with flow style": inputs.small_apps(1000, flow=True),
    }
    argo = CORPUS / "argocd-ha-install.yaml"
    if argo.is_file():
        streams = {"Argo CD HA bundle": argo.read_text(encoding="utf-8"), **streams}
    heading("Input", "krm-reloader", "kustomize cfg cat", "yq", "Speed-up", "As a ResourceList")
    for name, text in streams.items():
        runs = [(OURS, text), (KUSTOMIZE, text), (YQ, text), (OURS, inputs.resource_list(text))]
        # This round is not timed, so it also brings each program into the page cache.
        for run, mark in zip(runs, (STAMP, "template", "'a': 'b'", STAMP), strict=True):
            check_work(*run, mark)
        ours, kustomize, yq, listed = measure(runs, 5)
        lead = min(kustomize.seconds, yq.seconds) / ours.seconds
        ratio = listed.seconds / ours.seconds
        row(sized(name, text), ours, kustomize, yq, f"{lead:.1f}x", f"{ratio:.2f}x")


def startup() -> None:
    small = inputs.resource_list(inputs.apps(5), inputs.FUNCTION_CONFIG)
    commands = {
        "`krm-reloader`": OURS,
        "`krm-reloader stamp`": [*OURS, "stamp"],
        '`python -c "import yaml"`': [sys.executable, "-c", "import yaml"],
    }
    check_work(OURS, small, "krm-reloader.dev/")
    figures = measure([(command, small) for command in commands.values()], 21)
    heading("5 apps with a functionConfig", "Time and memory", "Over the filter's time")
    for name, figure in zip(commands, figures, strict=True):
        row(name, figure, f"{figure.seconds / figures[0].seconds:.2f}x")


def build() -> None:
    heading("Input", "`kustomize build`", "krm-reloader", "Share")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kustomization.yaml").write_text("resources: [apps.yaml]\n")
        for count in (200, 500):
            text = inputs.apps(count)
            Path(folder, "apps.yaml").write_text(text)
            built = run_once(["kustomize", "build", folder], "", "Deployment").seconds
            ours = measure([(OURS, text)], 3, STAMP)[0].seconds
            row(f"{count:,} apps", f"{built:.1f} s", f"{ours:.2f} s", f"{ours / built:.1%}")


def memory() -> None:
    cases = {
        "20,000 apps": lambda: inputs.apps(20_000),
        "Large ConfigMaps": lambda: inputs.large_config_maps(256 * MIB, "x"),
        "The same with one emoji": lambda: inputs.large_config_maps(256 * MIB, "😀"),
    }
    heading("Input", "Time", "Peak memory", "Over the input's size")
    for name, write in cases.items():
        text = write()
        figure = run_once(OURS, text, STAMP)
        times = figure.mebibytes * MIB / len(text.encode())
        peak = f"{figure.mebibytes:.0f} MiB"
        row(sized(name, text), f"{figure.seconds:.1f} s", peak, f"{times:.1f}x")


def tenfold(runs: list[tuple[list[str], str]], rounds: int, proof: str = "") -> str:
    """Compare the processor time of a small run and of one ten times as large."""
    few, many = (figure.cpu_seconds for figure in measure(runs, rounds, proof))
    return f"{few:.2f} to {many:.2f} s, {many / few:.1f}x"


def scaling() -> None:
    shapes = {
        "dense": "Distinct",
        "shared": "One ConfigMap for all",
        "namespaces": "One name, many namespaces",
    }
    heading("500 to 5,000 apps", "stamp", "explain", "plan")
    with tempfile.TemporaryDirectory() as folder:
        for shape, name in shapes.items():
            cells = []
            for command, proof in {"stamp": STAMP, "explain": "content", "plan": "restart"}.items():
                runs = []
                for count in (500, 5000):
                    old = Path(folder, f"{count}.yaml")
                    old.write_text(inputs.apps(count, shape, workers=2))
                    sides = [str(old), "-"] if command == "plan" else []
                    runs.append(([*OURS, command, *sides], inputs.apps(count, shape)))
                cells.append(tenfold(runs, 1, proof))
            row(name, *cells)


def growth() -> None:
    cases = [
        ("Apps that each repeat one ConfigMap", inputs.repeated_config_map, 300, STAMP),
        ("Apps with a `reload` pattern each", inputs.reload_patterns, 300, STAMP),
        (
            "Apps and keys of one ConfigMap, with a key in `ignoreSources`",
            inputs.ignored_key,
            300,
            STAMP,
        ),
        # More than 1,000 are refused.
        (
            "TOML tables that interleave, with `set`",
            inputs.interleaved_toml,
            100,
            "[a.t0]\n      value = 1",
        ),
    ]
    heading("Input", "Count", "stamp")
    for name, write, count, proof in cases:
        runs = [(OURS, write(count)), (OURS, write(10 * count))]
        row(name, f"{count} to {10 * count:,}", tenfold(runs, 3, proof))


def main() -> None:
    sections = {run.__name__: run for run in (peers, startup, build, memory, scaling, growth)}
    if not set(sys.argv[1:]) <= set(sections):
        sys.exit(__doc__)
    if missing := [name for name in (OURS[0], KUSTOMIZE[0], YQ[0]) if not shutil.which(name)]:
        sys.exit(f"not on PATH: {', '.join(missing)}; run make tools")
    for name in sys.argv[1:] or sections:
        sections[name]()


if __name__ == "__main__":
    main()
