"""Compare two versions of the manifests: what restarts, why, and what the API server refuses.

`planner.plan` is the way through. It stamps each side (`sides`), matches the objects of the two
sides (`pairing`), applies each object in memory (`apiserver/`), and decides what that does to
running pods (`restarts/`). The result is a `Plan` of `Change` records (`change`). Each change holds
`Reason` records (`reasons`), which become sentences only when `output/` prints them.
"""
