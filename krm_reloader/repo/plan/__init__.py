"""`repo plan`: what the controllers will apply, from a revision to the work tree.

`planning` builds both versions and plans each cluster. `sides` describes one version of a cluster
to the planner, with the rules by which each app is applied. `releases` says whether Flux upgrades a
HelmRelease. `unrendered_changes` adds what may restart in apps that cannot be built, and
`early_restarts` warns of stamps that can arrive too soon.
"""
