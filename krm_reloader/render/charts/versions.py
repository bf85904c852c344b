"""Tell a version from a range, and pick a version from a range as Helm and Flux do."""

import json
import re
from collections.abc import Iterable

from krm_reloader.regex import regex
from krm_reloader.render.charts.folders import write_folder
from krm_reloader.render.programs import ProgramError, scratch

_VERSION = regex(r"v?\d+\.\d+\.\d+(?:-[0-9A-Za-z.-]+)?(?:\+[0-9A-Za-z.-]+)?", re.ASCII)
_NUMBER, _WORD = r"(?:0|[1-9]\d{0,17})", r"(?:0|[1-9]\d*|\d*[A-Za-z-][0-9A-Za-z-]*)"
# The versions that no release of Helm refuses to compare.
_COMPARABLE = (
    rf"v?{_NUMBER}\.{_NUMBER}\.{_NUMBER}(?:-{_WORD}(?:\.{_WORD})*)?"
    r"(?:\+[0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*)?"
)
# Helm's templates offer the very library with which Helm, Flux and Argo CD read a range.
_PICKER = {
    "Chart.yaml": b"{apiVersion: v2, name: pick, version: 1.0.0}",
    "templates/pick.yaml": b"""
{{- $best := "" }}
{{- range .Values.versions }}
  {{- if semverCompare $.Values.range . }}
    {{- if or (not $best) (eq 1 ((semver .).Compare (semver $best))) }}{{ $best = . }}{{ end }}
  {{- end }}
{{- end }}
best: "{{ $best }}"
""",
}


def is_exact(version: str) -> bool:
    """Say whether a version names one release of a chart for ever.

    >>> [is_exact(version) for version in ("1.2.3", "v1.2.3-rc.1", "1.2", "1.2.x", "latest", "")]
    [True, True, False, False, False, False]
    """
    return bool(_VERSION.fullmatch(version))


def is_tag(version: str) -> bool:
    """Say whether a version is an OCI tag that is neither a version nor a range.

    >>> [is_tag(version) for version in ("latest", "main-1", "v1", "x", "^1")]
    [True, True, False, False, False]
    """
    return bool(re.fullmatch(r"(?!v\d|[xX](?:\.|\Z))[A-Za-z_][\w.-]*", version, re.ASCII))


def pick_version(wanted: str, versions: Iterable[str], timeout: float) -> str | None:
    """Return the version that is spelt like `wanted`, or else the highest in that range."""
    versions = list(versions)
    if wanted in versions:
        return wanted
    comparable = [v for v in versions if len(v) < 200 and re.fullmatch(_COMPARABLE, v, re.ASCII)]
    values = json.dumps({"range": wanted or "*", "versions": comparable}).encode()
    with scratch(timeout) as private:
        folder = write_folder({**_PICKER, "values.yaml": values}, private.folder / "pick")
        try:
            [output] = private.run(folder, "helm template", ["."])
        except ProgramError:
            # `wanted` is not a valid range.
            return None
    return output.text.split('"')[1] or None
