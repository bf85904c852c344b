apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: search
  namespace: argocd
spec:
  project: default
  destination: {server: https://kubernetes.default.svc, namespace: shop}
  syncPolicy:
    automated: {prune: true}
  source:
    repoURL: https://git.example.com/shop/deploy.git
    path: charts/search
    helm:
      valueFiles: [values-prod.yaml]
