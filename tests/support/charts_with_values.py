"""Small charts whose templates copy values to pod templates."""

CHART = "apiVersion: v2\nname: tiny\nversion: 1.0.0\n"
CONFIG = """apiVersion: v1
kind: ConfigMap
metadata: {name: tiny}
data: {LEVEL: {{ .Values.level | default "info" }}}
"""


def template(name, annotations="{{ toJson .Values.podAnnotations }}", kind="Deployment", own="{}"):
    """Return a workload that uses the ConfigMap `tiny`. `own` are its own annotations."""
    return f"""---
apiVersion: {"batch" if kind == "Job" else "apps"}/v1
kind: {kind}
metadata:
  name: {name}
  annotations: {own}
spec:
  selector:
    matchLabels:
      app: {name}
  template:
    metadata:
      labels:
        app: {name}
      annotations: {annotations}
    spec:
      containers:
      - name: main
        image: example.com/tiny:1
        envFrom:
        - configMapRef: {{name: tiny}}
"""
