apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: search
spec:
  interval: 10m
  chart:
    spec:
      chart: ./charts/search
      sourceRef: {kind: GitRepository, name: flux-system, namespace: flux-system}
  values:
    synonyms:
      existingConfigMap: synonyms
