apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: reloader
  namespace: argocd
  finalizers: [resources-finalizer.argocd.argoproj.io]
spec:
  project: default
  destination: {server: https://kubernetes.default.svc, namespace: reloader}
  syncPolicy:
    automated: {prune: true}
  source:
    repoURL: https://git.example.com/shop/deploy.git
    path: apps/reloader
