apiVersion: apps/v1
kind: Deployment
metadata:
  name: search
  annotations:
    reloader.stakater.com/auto: "true"
spec:
  selector:
    matchLabels: {app: search}
  template:
    metadata:
      labels: {app: search}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      containers:
      - name: search
        image: example.com/search:2.1.0
        volumeMounts:
        - {name: synonyms, mountPath: /etc/search}
      volumes:
      - name: synonyms
        configMap:
          name: synonyms
