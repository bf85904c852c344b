"""`followRotation`: restart a HelmRelease's workloads when an ExternalSecret's Secret rotates.

External Secrets Operator writes a hash of the data into the Secret, and helm-controller copies
that hash into the pod template. We commit only the two patches that ask them to.
"""
