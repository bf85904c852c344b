"""A repository with a chart of two workloads, and what real Helm and kustomize make of it."""

from tests.support.flux_repos import CONFIG, Repository, cluster, folder, kustomization
from tests.support.objects import dump, load, stamps_in, thing
from tests.support.programs import require, run, write_tree

APP = kustomization("app", targetNamespace="shop")
EDITION_3 = dump(thing("krm-reloader.dev/v1", "Reloader", "repo", spec={"edition": 3}))
WORKLOADS = """\
{{- range $name, $workload := .Values.workloads }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  annotations: {{ toJson ($workload.annotations | default dict) }}
spec:
  replicas: 0
  selector: {matchLabels: {app: {{ $name }} }}
  template:
    metadata:
      labels: {app: {{ $name }} }
      {{- with $workload.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      containers:
      - name: main
        image: {{ $workload.image | default "web:1" }}
        ports: {{ toJson ($workload.ports | default list) }}
        {{- with $workload.uses }}
        envFrom: [{configMapRef: {name: {{ . }} }}]
        {{- end }}
{{- end }}
"""
OWN_CONFIG = """\
apiVersion: v1
kind: ConfigMap
metadata: {name: own}
data:
  color: {{ .Values.color | quote }}
  version: {{ .Chart.Version | quote }}
  revision: {{ $.Release.Revision | quote }}
  token: {{ randAlphaNum 9 | quote }}
"""


def chart(path="chart", version="1.0.0"):
    return {
        f"{path}/Chart.yaml": f"apiVersion: v2\nname: shop\nversion: {version}\n",
        f"{path}/values.yaml": "color: red\nworkloads: {web: {uses: cfg}, db: {}}\n",
        f"{path}/templates/workloads.yaml": WORKLOADS,
    }


def release(name="shop", annotations=None, **spec):
    source = {"kind": "GitRepository", "name": "flux-system", "namespace": "flux-system"}
    if "chartRef" not in spec:
        spec = {"chart": {"spec": {"chart": "./chart", "sourceRef": source}}, **spec}
    data = thing("helm.toolkit.fluxcd.io/v2", "HelmRelease", name, spec={"interval": "1h", **spec})
    data["metadata"] |= {"annotations": annotations} if annotations else {}
    return data


class ReleaseRepository(Repository):
    """Edition 3. `app/` has the release, the ConfigMap cfg and any `objects`."""

    def __init__(self, path, declared=None, *objects, files=(), has_kustomization=True):
        require("helm")
        own = {"release.yaml": dump(declared or release(), *objects), "cfg.yaml": CONFIG}
        app = folder("app", own)
        if not has_kustomization:
            del app["app/kustomization.yaml"]
        config = {".krm-reloader.yaml": EDITION_3}
        super().__init__(path / "git", cluster(APP) | app | chart() | config | dict(files))
        self._scratch = path

    def deployed(self, chart_folder="chart", app=APP):
        """Return each object by name, after `flux build`, Helm and each post-renderer."""
        (declared,) = (data for data in self.flux_build(app) if data["kind"] == "HelmRelease")
        values = dump(declared["spec"].get("values", {}))
        text = run(
            "helm", "template", "shop", self.folder / chart_folder, "-f-", stdin=values
        ).stdout
        for entry in declared["spec"].get("postRenderers", []):
            listing = dump({"resources": ["all.yaml"], **entry["kustomize"]})
            files = {"all.yaml": text, "kustomization.yaml": listing}
            text = run("kustomize", "build", write_tree(self._scratch / "post", files)).stdout
        return {data["metadata"]["name"]: data for data in load(text) if data}

    def deployed_stamps(self, chart_folder="chart"):
        objects = self.deployed(chart_folder).items()
        return {name: stamps_in(data) for name, data in objects if stamps_in(data)}
