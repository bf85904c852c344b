"""The config management plugin of Argo CD: its variables in, and stamped manifests out."""
