# Stands for your installation of Stakater Reloader. The guide removes it.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: reloader
spec:
  selector:
    matchLabels: {app: reloader}
  template:
    metadata:
      labels: {app: reloader}
    spec:
      containers:
      - name: reloader
        image: ghcr.io/stakater/reloader:v1.4.0
