"""A chart whose workloads use Secrets, and the Flux objects that deploy it from a checkout."""

from tests.support.objects import dump, thing

_WORKLOAD = """\
{{- with .Values.NAME }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $.Release.Name }}-NAME
spec:
  replicas: {{ $.Values.replicas }}
  selector:
    matchLabels: {app: {{ $.Release.Name }}-NAME}
  template:
    metadata:
      labels: {app: {{ $.Release.Name }}-NAME}
      annotations: {{ toJson ANNOTATIONS }}
    spec:
      containers:
      - name: main
        image: shop:1
        env: {{ toJson .env }}
        envFrom:
        {{- range .secrets }}
        - secretRef: {name: {{ . }}, optional: {{ $.Values.optional }}}
        {{- end }}
{{- end }}
"""


def chart(annotations=".podAnnotations", replicas=1):
    """The Deployments `RELEASE-web` and `RELEASE-worker`, each with its own `secrets`."""
    workload = {"podAnnotations": {}, "secrets": [], "env": []}
    text = _WORKLOAD.replace("ANNOTATIONS", annotations)
    return {
        "chart/Chart.yaml": "apiVersion: v2\nname: shop\nversion: 1.0.0\n",
        "chart/values.yaml": dump(
            {"web": workload, "worker": workload, "optional": False, "replicas": replicas}
        ),
        "chart/templates/web.yaml": text.replace("NAME", "web"),
        "chart/templates/worker.yaml": text.replace("NAME", "worker"),
    }


def release(name="shop", web=("db",), worker=(), *, values=(), source=(), annotations=None, **spec):
    """A HelmRelease of that chart, whose workloads use the Secrets `web` and `worker`."""
    source = {"kind": "GitRepository", "name": "flux-system", **dict(source)}
    values = {"web": {"secrets": list(web)}, "worker": {"secrets": list(worker)}, **dict(values)}
    spec = {
        "interval": "1h",
        "chart": {"spec": {"chart": "./chart", "sourceRef": source}},
        "values": values,
        **spec,
    }
    return thing(
        "helm.toolkit.fluxcd.io/v2", "HelmRelease", name, annotations=annotations, spec=spec
    )


def config(**spec):
    spec = {"edition": 3, "followRotation": True, **spec}
    return {".krm-reloader.yaml": dump(thing("krm-reloader.dev/v1", "Reloader", "r", spec=spec))}
