"""What the answer says about each cause of blockers, and the cure for that cause."""

from typing import NamedTuple

from krm_reloader.reports.explanation import OTHER_NAMESPACE, Blocker


class Cause(NamedTuple):
    """`shows_reason` is set where each blocker's own reason says more than the title does."""

    title: str
    cure: str
    shows_reason: bool = False


LOCK = "run repo lock --export FILE --update LOCK, and list the file LOCK in the repo.locks setting"
_REVIEW = "confirm that the HelmRelease does not need Reloader and list it in repo.reviewed"
_SEE_REASON = (
    "fix the reason shown, or confirm that the app does not need Reloader and list it in the "
    "repo.reviewed setting"
)
_EDITION_3 = "set edition: 3, and run repo stamp --no-restart"

_CONFINE_OR_LOCK = f"keep Reloader for these workloads, or regularly {LOCK}"

_OUTSIDE_GIT = Cause("A ConfigMap or Secret changes outside Git", _CONFINE_OR_LOCK)
_DOUBTFUL = Cause(
    "A ConfigMap or Secret may have data in the cluster that is not in Git",
    "if the object's data comes only from Git, list the object in the ignoreSources setting; "
    f"otherwise {LOCK}",
    True,
)
_FETCH = Cause("A chart is not in the cache", "run repo fetch")
# For a stream of manifests, in which apps and charts are never rendered.
_NOT_RENDERED = Cause(
    "An app or chart is not rendered",
    "run repo explain in the Git repository that contains the app or chart",
)
_OTHER_NAMESPACE = Cause(
    "An app or chart that is not rendered may also deploy outside its target namespace",
    "check which namespaces the app or chart deploys to, and list the app or chart in the "
    "repo.reviewed setting. To see how to render it instead, run repo explain for all namespaces",
)
_OTHER = Cause("A stamp may not be enough", "run explain --format table for details", True)

# By a blocker's code, or by its code and variant.
_CAUSES = {
    "source-produced": _OUTSIDE_GIT,
    "source-mirrored": _OUTSIDE_GIT,
    "source-produced/may-follow": Cause(
        "An ExternalSecret rotates outside Git",
        "set edition: 3 and followRotation: true. These workloads then restart once",
    ),
    "source-produced/not-followed": Cause(
        "followRotation does not work for an ExternalSecret", _CONFINE_OR_LOCK, True
    ),
    "placeholder": Cause(
        "A ConfigMap or Secret has a placeholder that is filled in later",
        _CONFINE_OR_LOCK,
        True,
    ),
    "source-empty": _DOUBTFUL,
    "key-missing": _DOUBTFUL,
    "source-doubtful": Cause(
        "A chart gets values that are not in Git, or are encrypted",
        "keep Reloader for these workloads, or put the chart's values in Git or in repo.variables",
        True,
    ),
    "source-masked": Cause(
        "A Secret's values are masked in the input",
        "pass the Secret's encrypted file as input, or run repo explain, which reads that file",
    ),
    "lock-incomplete": Cause(
        "A lock file has no hash for some keys that a workload uses", "run lock --update again"
    ),
    "source-missing": Cause(
        "A ConfigMap or Secret is not in the input", f"add the missing object, or {LOCK}"
    ),
    "source-missing/optional": Cause(
        "An optional ConfigMap or Secret is not in the input",
        "if the object is not in the cluster either, list it in the ignoreSources setting; "
        f"otherwise {LOCK}",
    ),
    "source-missing/values": Cause(
        "A HelmRelease's values refer to a ConfigMap or Secret that is not in the input",
        f"unless the chart creates the missing object, {LOCK}",
    ),
    "left-to-controller": Cause(
        "The setting hash: reloader leaves a ConfigMap or Secret for Reloader to watch",
        "remove hash: reloader, and run repo stamp --no-restart",
    ),
    "left-to-chart": Cause(
        "A chart creates a ConfigMap or Secret, but puts no checksum of it on the pods",
        'annotate the workload or its HelmRelease with reloader.stakater.com/auto: "true"',
    ),
    "source-random": Cause(
        "A ConfigMap or Secret key mixes config with a random value, the chart's version or the "
        "release's revision",
        "move the config to a separate key, or have the chart put a checksum of the config on "
        "the pods",
        True,
    ),
    "left-alone": Cause(
        "Another krm-reloader config owns a workload",
        "remove the workload's krm-reloader.dev/owner annotation",
        True,
    ),
    "not-stamped": Cause("A workload cannot be stamped", "keep Reloader for these workloads", True),
    "reload-not-stamped": Cause(
        "A HelmRelease has a Reloader annotation, but its values refer to no ConfigMap or Secret "
        "in the input",
        _EDITION_3,
    ),
    "reload-not-stamped/wave": Cause("Wave's annotations are not read", "set edition: 2 or later"),
    "stamp-ignored": Cause("Flux or Argo CD does not apply the stamp", "", True),
    "source-other-branch": Cause(
        "A ConfigMap or Secret comes from an app that tracks another Git branch", "", True
    ),
    "stamps-homeless": Cause(
        "The stamps cannot be committed",
        "fix the reason shown, or deploy with the Argo CD plugin or repo render",
        True,
    ),
    "stamps-kept": Cause(
        "Stamps are not updated, because an app that krm-reloader cannot render may use the same "
        "files",
        "run repo stamp --apps with the names of the apps that can be rendered",
    ),
    "baseline-blocks": Cause(
        "A workload is in the baseline file, which defers its stamps, so a change outside Git "
        "cannot restart it",
        "run repo stamp --drop-baseline, which restarts each workload in the baseline once. To "
        "restart fewer workloads, add --apps or --namespaces",
    ),
    "chart-not-rendered": Cause("A HelmRelease's chart is not rendered", _EDITION_3),
    "chart-not-rendered/edition-3": Cause(
        "A HelmRelease is stamped without rendering its chart",
        f"remove the annotation krm-reloader.dev/chart: skip if it is set, or {_REVIEW}",
    ),
    "chart-unavailable": Cause("A chart cannot be downloaded or rendered", _SEE_REASON, True),
    "app-unavailable": Cause(
        "An app is ignored, or krm-reloader cannot render it", _SEE_REASON, True
    ),
    "app-failed": Cause(
        "An app fails to build", "fix the build error that this command prints", True
    ),
    "variables-unseen": Cause("An app may get variables from outside Git", _SEE_REASON, True),
    "kind-unknown": Cause(
        "An object of an unknown kind may run pods",
        "add the kind and the path of its pod template to the kinds setting, or confirm that the "
        "object does not need Reloader and list it in the repo.reviewed setting",
    ),
}


def find_cause(blocker: Blocker, in_repository: bool) -> Cause:
    """Return the cause under which the answer lists a blocker."""
    if blocker.variant == OTHER_NAMESPACE:
        return _OTHER_NAMESPACE
    if blocker.hosts:
        return _FETCH
    if blocker.code == "app-not-rendered" or (
        blocker.code == "chart-not-rendered" and not in_repository
    ):
        return _NOT_RENDERED
    return _CAUSES.get(f"{blocker.code}/{blocker.variant}") or _CAUSES.get(blocker.code, _OTHER)
