"""Give a source's `helm`, `kustomize` or `directory` block the meaning that Argo CD gives it."""

import os
import posixpath
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from krm_reloader.argocd.source.build_environment import BuildEnvironment
from krm_reloader.manifests.fields import Data, FieldError
from krm_reloader.manifests.files import KUSTOMIZATIONS
from krm_reloader.regex import regex
from krm_reloader.render.model import (
    CHART_FILE,
    Directory,
    Helm,
    HelmFile,
    JsonnetVariable,
    Kustomize,
    unavailable,
)
from krm_reloader.yamltext.render import dump

_HELM_VERSIONS = ("", "v3", "v4")
_REF = regex(r"\$(?!ARGOCD_APP_)([\w-]+)/(.*)", re.DOTALL)
_LABEL_FLAGS = {
    "forceCommonLabels": "--force",
    "labelWithoutSelector": "--without-selector",
    "labelIncludeTemplates": "--include-templates",
}


def type_of(folder: Path) -> str:
    """Name the block that a folder's files call for. A kustomization wins over a chart."""
    names = set(os.listdir(folder))
    if names.intersection(KUSTOMIZATIONS):
        return "kustomize"
    return "helm" if CHART_FILE in names else "directory"


def split_ref(path: str) -> tuple[str, str]:
    """Split `$values/prod.yaml` into the `ref` of one of an app's sources and the path in there.

    >>> split_ref("$values/prod.yaml"), split_ref("$ARGOCD_APP_NAME/values.yaml")
    (('values', 'prod.yaml'), ('', '$ARGOCD_APP_NAME/values.yaml'))
    """
    found = _REF.fullmatch(path)
    return (found[1], found[2]) if found else ("", path)


def options_of(
    name: str, block: Data, environment: BuildEnvironment, refs: Mapping[str, Path]
) -> Helm | Kustomize | Directory:
    """Translate a checked block. `refs` has the root of each source that has a `ref`."""
    if name == "helm":
        return _helm(block, environment, refs)
    if name == "kustomize":
        return _kustomize(block, environment)
    return _directory(block, environment)


def _helm(block: Data, environment: BuildEnvironment, refs: Mapping[str, Path]) -> Helm:
    if block["version"] not in _HELM_VERSIONS:
        raise FieldError(("helm", "version"), "is not v3 or v4; remove it")

    def file(path: str) -> HelmFile:
        ref, inner = split_ref(path)
        if not ref:
            path = environment.substitute(path)
            return HelmFile(_from_root(path, environment) if path.startswith("/") else path)
        if ref not in refs:
            cure = (
                "an Argo CD plugin cannot read a second source, so use the krm-reloader repo "
                "commands with a checkout of that source"
            )
            raise unavailable(
                f'the file "{path}" is in another of the Application\'s sources (${ref}); {cure}'
            )
        return HelmFile(environment.substitute(inner), refs[ref])

    def parameters(*, as_strings: bool) -> dict[str, str]:
        chosen = (entry for entry in block["parameters"] if entry["forceString"] == as_strings)
        return {entry["name"]: environment.substitute(entry["value"]) for entry in chosen}

    values = block["values"]
    if block["valuesObject"] is not None:
        values = dump(block["valuesObject"])
    return Helm(
        release_name=block["releaseName"] or environment.name.rpartition("_")[2] or "release-name",
        namespace=block["namespace"] or environment.namespace,
        value_files=tuple(map(file, block["valueFiles"])),
        ignore_missing_value_files=block["ignoreMissingValueFiles"],
        values=values,
        set_values=parameters(as_strings=False),
        set_strings=parameters(as_strings=True),
        set_files={entry["name"]: file(entry["path"]) for entry in block["fileParameters"]},
        skip_crds=block["skipCrds"],
        skip_tests=block["skipTests"],
        skip_schema_validation=block["skipSchemaValidation"],
        kube_version=_kube_version(block, environment),
        api_versions=block["apiVersions"] or environment.api_versions,
    )


def _kustomize(block: Data, environment: BuildEnvironment) -> Kustomize:
    return Kustomize(
        replace={
            key: block[key] for key in ("namePrefix", "nameSuffix", "namespace") if block[key]
        },
        append={"patches": list(map(_filled, block["patches"])), "components": block["components"]},
        edits=tuple(_kustomize_edits(block, environment)),
        ignore_missing_components=block["ignoreMissingComponents"],
        kube_version=_kube_version(block, environment),
        api_versions=block["apiVersions"] or environment.api_versions,
    )


def _kustomize_edits(block: Data, environment: BuildEnvironment) -> Iterator[list[str]]:
    """`--` ends the options, so no value can become one."""
    substitute = environment.substitute
    if block["images"]:
        yield ["set", "image", "--", *map(substitute, block["images"])]
    if block["replicas"]:
        counts = (f"{entry['name']}={entry['count']}" for entry in block["replicas"])
        yield ["set", "replicas", "--", *counts]
    if block["commonLabels"]:
        flags = (flag for field, flag in _LABEL_FLAGS.items() if block[field])
        labels = (f"{key}:{substitute(value)}" for key, value in block["commonLabels"].items())
        yield ["add", "label", *flags, "--", *labels]
    if block["commonAnnotations"]:
        force = ["--force"] if block["forceCommonAnnotations"] else []
        annotations = (
            f"{key}:{substitute(value) if block['commonAnnotationsEnvsubst'] else value}"
            for key, value in block["commonAnnotations"].items()
        )
        yield ["add", "annotation", *force, "--", *annotations]


def _directory(block: Data, environment: BuildEnvironment) -> Directory:
    def variables(field: str) -> list[JsonnetVariable]:
        return [
            JsonnetVariable(entry["name"], environment.substitute(entry["value"]), entry["code"])
            for entry in block["jsonnet"][field]
        ]

    return Directory(
        recurse=block["recurse"],
        include=block["include"],
        exclude=block["exclude"],
        any_extension=block["disableExtensionFilter"],
        variables=variables("extVars"),
        arguments=variables("tlas"),
        libraries=[_from_root(path, environment) for path in block["jsonnet"]["libs"]],
    )


def _from_root(path: str, environment: BuildEnvironment) -> str:
    """Turn a path from the repository's root into one from the top of the part that was sent."""
    if not environment.unsent:
        return path
    return "/" + posixpath.relpath(f"/{path}", f"/{environment.unsent}")


def _kube_version(block: Data, environment: BuildEnvironment) -> str:
    """Cut a version such as `v1.31.2-eks-1` to its numbers."""
    version: str = block["kubeVersion"] or environment.kube_version
    numbers = re.match(r"\s*v?([0-9]+(?:\.[0-9]+)+)", version)
    return numbers[1] if numbers else version


def _filled(value: Any) -> Any:
    """Drop the empty fields that checking filled in."""
    if not isinstance(value, dict):
        return value
    fields = {key: _filled(inner) for key, inner in value.items()}
    return {key: inner for key, inner in fields.items() if inner}
