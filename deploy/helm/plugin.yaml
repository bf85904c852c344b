# A post-renderer for Helm 4. It runs the krm-reloader that is on PATH.
apiVersion: v1
type: postrenderer/v1
name: krm-reloader
version: 0.3.0
runtime: subprocess
runtimeConfig:
  platformCommand:
  - command: krm-reloader
