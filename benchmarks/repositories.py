"""Time the repo commands with an empty cache and with a full cache, and print their tables.

Usage: repositories.py [builds] [unrelated] [scaling] [values]. With no argument, all run.
KRM_RELOADER_FLUX_REPOS may name a folder that holds a clone of onedr0p/home-ops, and for the row
with charts a clone of bjw-s-labs/helm-charts. KRM_RELOADER_PREVIOUS may name the program of an
earlier release, which is then timed too. So is flux-local, if it is on PATH.
"""

import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import NamedTuple

import inputs
from bench import Figure, heading, row, run_once

ROUNDS = 3
APP_TEMPLATE = "oci://ghcr.io/bjw-s-labs/helm/app-template"
KUSTOMIZATION = """\
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: {name}
  namespace: flux-system
spec:
  interval: 1h
  prune: true
  sourceRef:
    kind: GitRepository
    name: flux-system
  path: ./{path}
"""
# The root patches each app, which patches its Deployment.
INHERITED_PATCH = """\
  patches:
  - target: {kind: Kustomization}
    patch: |
      - op: add
        path: /spec/patches
        value:
        - target: {kind: Deployment}
          patch: '{kind: Deployment, metadata: {name: any}, spec: {revisionHistoryLimit: 3}}'
"""
APPLICATION = """\
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: NAME, namespace: argocd}
spec:
  destination: {name: in-cluster, namespace: NAME}
  source:
    repoURL: https://git.example.com/deploy.git
    path: chart
    helm: {valueFiles: [/values/NAME.yaml]}
"""
CHART_TEMPLATE = """\
{apiVersion: v1, kind: ConfigMap, metadata: {name: PART}, data: {LEVEL: {{ .Values.level }} }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: PART}
spec:
  template:
    metadata:
      annotations: {{ merge (dict) .Values.PART.podAnnotations .Values.podAnnotations | toJson }}
    spec:
      containers: [{name: main, envFrom: [configMapRef: {name: PART}]}]
"""
# Stands in for kustomize and Helm. It keeps the files and the arguments of each build.
RECORDER = """\
#!/bin/sh
if [ "$1" = build ] || [ "$1" = template ]; then
  scratch=$(dirname "$HOME")
  inner=${{PWD#"$scratch"/}}
  cp -Rln "$HOME" "$scratch/${{inner%%/*}}" "{kept}/files/" 2>/dev/null
  printf '%s\\0' "$scratch" "$PWD" "{program}" "$@" > "$(mktemp "{kept}/runs/XXXXXXXX")"
fi
exec "{program}" "$@"
"""

Trial = Callable[[], Figure]
numbers = count()


class Repository(NamedTuple):
    """A stamped repository. Adding a digit after `marker` in `file` moves no stamp."""

    top: Path
    file: str = "apps/app-7/app.yaml"
    marker: str = "image: "
    entry: str = "clusters/prod"
    options: tuple[str, ...] = ()

    def spell(self, command: str, cache: Path, program: str = "krm-reloader") -> list[str]:
        variable = f"KRM_RELOADER_CACHE={cache}"
        words = [program, "repo", command, "--quiet", *self.options]
        return ["env", f"--chdir={self.top}", variable, *words]

    @property
    def cache(self) -> Path:
        """The cache that holds the builds of `HEAD`."""
        return self.top.with_name("cache")

    def stamp_and_commit(self) -> "Repository":
        run(*self.spell("stamp", self.cache))
        run("git", "add", "--all", cwd=self.top)
        named = ["-c", "user.name=b", "-c", "user.email=b@example.com", "-c", "gc.auto=0"]
        run("git", *named, "commit", "--allow-empty", "-m.", cwd=self.top)
        run(*self.spell("check", self.cache))
        return self

    def time_cold(self, program: str = "krm-reloader") -> Figure:
        """Time a check with an empty cache. Its exit code shows that every stamp is current."""
        empty = self.top.with_name(f"cache-{next(numbers)}")
        return run_once(self.spell("check", empty, program), "")

    def time_after_edit(self, command: str = "check", proof: str = "") -> Figure:
        """Time a command after an edit that no run has seen."""
        path = self.top / self.file
        text = path.read_text()
        path.write_text(text.replace(self.marker, f"{self.marker}{next(numbers)}", 1))
        figure = run_once(self.spell(command, self.cache), "", proof)
        path.write_text(text)
        return figure

    def time_fresh_clone(self) -> Figure:
        clone = self._replace(top=self.top.with_name(f"clone-{next(numbers)}"))
        make_clone(self.top, clone.top)
        return run_once(clone.spell("check", self.cache), "")

    def record_bare_runs(self) -> Trial:
        """Return a trial of only the kustomize and Helm runs of a cold check, on every core."""
        kept = self.top.with_name("bare")
        run(*self.spell("check", kept / "cache"), env=install_recorder(kept))
        lines = []
        for record in (kept / "runs").iterdir():
            scratch, *words = record.read_text().split("\0")[:-1]
            cwd, *words = (word.replace(scratch, str(kept / "files")) for word in words)
            lines.append(f"cd {shlex.quote(cwd)} && exec {shlex.join(words)} 2>/dev/null\0")
        command = ["xargs", "-0", "-n1", f"-P{os.cpu_count()}", "sh", "-c"]
        return lambda: run_once(command, "".join(lines), "kind: ")


def run(*command: str | Path, **options: object) -> None:
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, **options)


def install_recorder(kept: Path) -> dict[str, str]:
    """Return an environment in which each build leaves a file in `kept/runs`."""
    for name in ("bin", "files", "runs"):
        (kept / name).mkdir(parents=True)
    for name in filter(shutil.which, ("kustomize", "helm")):
        (kept / "bin" / name).write_text(RECORDER.format(kept=kept, program=shutil.which(name)))
        (kept / "bin" / name).chmod(0o755)
    return {**os.environ, "PATH": f"{kept / 'bin'}{os.pathsep}{os.environ['PATH']}"}


def measure(trials: dict[str, Trial], rounds: int = ROUNDS) -> dict[str, Figure]:
    """Run the trials in turns, so that all meet the same load. Return the medians."""
    by_round = [[trial() for trial in trials.values()] for _ in range(rounds)]
    return {
        name: Figure(*map(statistics.median, zip(*samples, strict=True)))
        for name, samples in zip(trials, zip(*by_round, strict=True), strict=True)
    }


def write_files(top: Path, files: dict[str, str]) -> None:
    for path, text in files.items():
        (top / path).parent.mkdir(parents=True, exist_ok=True)
        (top / path).write_text(text)


def make_clone(origin: Path, top: Path) -> None:
    run("git", "clone", "--quiet", "--shared", origin, top)
    url = subprocess.run(["git", "remote", "get-url", "origin"], cwd=origin, capture_output=True)
    if not url.returncode:
        run("git", "remote", "set-url", "origin", url.stdout.decode().strip(), cwd=top)


def generate(scratch: Path, size: int, patch: str = "") -> Repository:
    """Write a root and its apps, each with a targetNamespace and a quarter with variables."""
    top = scratch / str(next(numbers)) / "repository"
    root = KUSTOMIZATION.format(name="apps", path="declarations")
    files = {"clusters/prod/apps.yaml": root + patch}
    documents = inputs.apps(size).split("---\n")
    each = len(documents) // size
    for number in range(size):
        name = f"app-{number}"
        declaration = KUSTOMIZATION.format(name=name, path=f"apps/{name}")
        declaration += f"  targetNamespace: team-{number % 10}\n"
        if number % 4 == 0:
            declaration += f"  postBuild:\n    substitute:\n      APP: {name}\n"
        files[f"declarations/{name}.yaml"] = declaration
        files[f"apps/{name}/app.yaml"] = "---\n".join(documents[number * each :][:each])
        files[f"apps/{name}/kustomization.yaml"] = "resources:\n- app.yaml\n"
    write_files(top, files)
    run("git", "init", "--quiet", cwd=top)
    return Repository(top).stamp_and_commit()


def clone_home_ops(scratch: Path, *, with_charts: bool = False) -> Repository | None:
    clones = Path(os.environ.get("KRM_RELOADER_FLUX_REPOS", scratch)).absolute()
    chart = clones / "helm-charts/charts/other/app-template"
    if not (clones / "home-ops").is_dir() or (with_charts and not chart.is_dir()):
        return None
    top, options = scratch / str(next(numbers)) / "repository", ()
    make_clone(clones / "home-ops", top)
    if with_charts:
        common = (
            f"https://bjw-s-labs.github.io/helm-charts/common={chart.parents[1]}/library/common"
        )
        options = ("--edition=3", f"--checkout={APP_TEMPLATE}={chart}", f"--checkout={common}")
    file = "kubernetes/apps/default/plex/app/helmrelease.yaml"
    return Repository(top, file, "tag: ", "kubernetes/flux/cluster", options).stamp_and_commit()


def show(figure: Figure | None, base: Figure | None = None) -> str:
    """Give the elapsed time and, over `base`, the ratios of elapsed and of processor time."""
    if figure is None:
        return "not run"
    if base is None:
        return f"{figure.seconds:.1f} s"
    wall, cpu = figure.seconds / base.seconds, figure.cpu_seconds / base.cpu_seconds
    return f"{figure.seconds:.2f} s, {wall:.2f}x ({cpu:.2f}x)"


def time_repository(repository: Repository) -> dict[str, Figure]:
    trials = {
        "bare": repository.record_bare_runs(),
        "cold": repository.time_cold,
        "check": repository.time_after_edit,
        "plan": lambda: repository.time_after_edit("plan", Path(repository.file).parts[-2][:3]),
        "clone": repository.time_fresh_clone,
    }
    if repository.options:
        return measure(trials, rounds=1)
    if previous := os.environ.get("KRM_RELOADER_PREVIOUS"):
        trials["previous"] = lambda: repository.time_cold(previous)
    figures = measure(trials)
    if shutil.which("flux-local"):
        build = ["flux-local", "build", "ks", "-A", "--path", repository.entry]
        figures["peer"] = run_once(["env", f"--chdir={repository.top}", *build], "", "kind: ")
    return figures


def builds(scratch: Path) -> None:
    # kustomize loads Kubernetes' schema only for a merge patch, and then takes five times as long.
    repositories = {
        "100 generated apps": generate(scratch, 100),
        "The same under a parent's patch": generate(scratch, 100, INHERITED_PATCH),
        "onedr0p/home-ops": clone_home_ops(scratch),
        "The same with its app-template charts": clone_home_ops(scratch, with_charts=True),
    }
    rows = {name: time_repository(found) for name, found in repositories.items() if found}
    heading(
        "Empty cache", "Bare runs", "`repo check`, over those", "Previous release, over `check`"
    )
    for name, got in rows.items():
        cold = got["cold"]
        row(name, show(got["bare"]), show(cold, got["bare"]), show(got.get("previous"), cold))
    heading(
        "Full cache, over the cold `check`",
        "`check` after one edit",
        "`plan` after one edit",
        "`check` in a fresh clone",
        "flux-local, over `check` after one edit",
    )
    for name, got in rows.items():
        warm = (show(got[trial], got["cold"]) for trial in ("check", "plan", "clone"))
        row(name, *warm, show(got.get("peer"), got["check"]))


def time_both(small: Repository, large: Repository, rounds: int) -> list[tuple[Figure, Figure]]:
    """Time a cold check, and a check after one edit, in two repositories."""
    cold = measure({"small": small.time_cold, "large": large.time_cold}, rounds)
    warm = measure({"small": small.time_after_edit, "large": large.time_after_edit}, 5)
    return [(figures["small"], figures["large"]) for figures in (cold, warm)]


def unrelated(scratch: Path) -> None:
    suffixes = ("go", "go", "md", "json", "yaml")
    paths = [f"src/{n // 1000}/{n // 50}/{n}.{suffixes[n % 5]}" for n in range(50_000)]
    heading("`repo check` with 50,000 unrelated files", "Empty cache", "After one edit")
    for name, small in {
        "100 generated apps": generate(scratch, 100),
        "onedr0p/home-ops": clone_home_ops(scratch),
    }.items():
        if small:
            large = small._replace(top=scratch / str(next(numbers)) / "repository")
            make_clone(small.top, large.top)
            write_files(large.top, {path: f'"{path}"\n' * 20 for path in paths})
            pairs = time_both(small, large.stamp_and_commit(), ROUNDS)
            row(name, *(show(many, few) for few, many in pairs))


def scaling(scratch: Path) -> None:
    heading("50 to 500 apps", "Empty cache", "After one edit")
    pairs = time_both(generate(scratch, 50), generate(scratch, 500), 1)
    for name, field, unit in (("Processor time", 1, "s"), ("Peak memory", 2, "MiB")):
        growth = ((few[field], many[field]) for few, many in pairs)
        row(name, *(f"{few:.1f} to {many:.1f} {unit}, {many / few:.1f}x" for few, many in growth))


def values(scratch: Path) -> None:
    """Count Helm's runs for Argo CD apps of one chart, whose two workloads each have a path."""
    size, repository = 10, Repository(scratch / "values/repository", options=("--edition=3",))
    files = {"chart/Chart.yaml": "apiVersion: v2\nname: shop\nversion: 1.0.0\n"}
    files["chart/values.yaml"] = "podAnnotations: {}\nweb: &a {podAnnotations: {}}\nworker: *a\n"
    for part in ("web", "worker"):
        files[f"chart/templates/{part}.yaml"] = CHART_TEMPLATE.replace("PART", part)
    for number in range(size):
        files[f"apps/{number}.yaml"] = APPLICATION.replace("NAME", f"app-{number}")
        files[f"values/app-{number}.yaml"] = f"level: level-{number}\n"
    write_files(repository.top, files)
    run("git", "init", "--quiet", cwd=repository.top)
    kept = repository.top.with_name("recorded")
    environment = install_recorder(kept)
    heading("Runs of Helm for each app", "For the search", "For the build and its verification")
    for name, command in {
        "The first `repo stamp`": "stamp",
        "`repo check` after it": "check",
    }.items():
        run(*repository.spell(command, repository.cache), env=environment)
        records = list((kept / "runs").iterdir())
        searches = sum("values-extra" in record.read_text() for record in records)
        row(name, f"{searches / size:g}", f"{(len(records) - searches) / size:g}")
        for record in records:
            record.unlink()


def main() -> None:
    sections = {section.__name__: section for section in (builds, unrelated, scaling, values)}
    if not set(sys.argv[1:]) <= set(sections):
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        for name in sys.argv[1:] or sections:
            sections[name](Path(scratch))


if __name__ == "__main__":
    main()
