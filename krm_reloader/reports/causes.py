"""What the answer says about each cause of blockers, and the cure for that cause."""

from typing import NamedTuple

from krm_reloader.reports.explanation import Blocker


class Cause(NamedTuple):
    """`shows_reason` is set where each blocker's own reason says more than the title does."""

    title: str
    cure: str
    shows_reason: bool = False


_LOCK = "run repo lock --export FILE --update LOCK, and list LOCK under repo.locks"
_REVIEW = "check each by hand, and list it under repo.reviewed"
_SEE_REASON = "do as its reason says, or check it and list it under repo.reviewed"
_EDITION_3 = "set edition: 3, and run repo stamp --no-restart"

_CONFINE_OR_LOCK = f"keep a confined Reloader, or on a schedule {_LOCK}"

_OUTSIDE_GIT = Cause("A source changes outside Git", _CONFINE_OR_LOCK)
_DOUBTFUL = Cause(
    "A source may hold more than Git shows",
    "if nothing else writes the source, list it under ignoreSources; otherwise lock it",
    True,
)
_FETCH = Cause("A chart is not in the cache", "run repo fetch")
# For a stream of manifests, in which apps and charts are never rendered.
_NOT_RENDERED = Cause("An app or chart is not rendered", "run repo explain in its Git repository")
_OTHER = Cause("A stamp may not be enough", "explain --format table says more", True)

# By a blocker's code, or by its code and variant.
_CAUSES = {
    "source-produced": _OUTSIDE_GIT,
    "source-mirrored": _OUTSIDE_GIT,
    "source-produced/may-follow": Cause(
        "An ExternalSecret rotates outside Git",
        "set edition: 3 and followRotation: true. Each then restarts once",
    ),
    "source-produced/not-followed": Cause(
        "followRotation cannot follow an ExternalSecret", _CONFINE_OR_LOCK, True
    ),
    "placeholder": Cause(
        "A source has a value that is filled in later",
        _CONFINE_OR_LOCK,
        True,
    ),
    "source-empty": _DOUBTFUL,
    "key-missing": _DOUBTFUL,
    "source-doubtful": Cause(
        "A chart gets values that are not in Git, or are encrypted",
        "keep a confined Reloader, or put those values in Git or under repo.variables",
        True,
    ),
    "source-masked": Cause("A Secret is masked", "give the encrypted file, as repo explain does"),
    "lock-incomplete": Cause("A lock lacks keys that are used", "run lock --update again"),
    "source-missing": Cause("A source is not in the input", f"add the source, or {_LOCK}"),
    "source-missing/optional": Cause(
        "An optional source is not in the input",
        "if the cluster lacks the source too, list it under ignoreSources; otherwise lock it",
    ),
    "source-missing/values": Cause(
        "A release's values name a source that is not in the input",
        f"unless the chart makes the source, {_LOCK}",
    ),
    "left-to-controller": Cause(
        "hash: reloader leaves a source to the controller",
        "remove that setting, and run repo stamp --no-restart",
    ),
    "left-to-chart": Cause(
        "A chart makes a source, and puts no checksum of it on the pods",
        'annotate the workload or its HelmRelease with reloader.stakater.com/auto: "true"',
    ),
    "source-random": Cause(
        "A key mixes config with a random value, the chart's version or the release's revision",
        "give the config its own key, or let the chart put a checksum of it on the pods",
        True,
    ),
    "left-alone": Cause(
        "A workload has another owner", "remove its krm-reloader.dev/owner annotation", True
    ),
    "not-stamped": Cause("A workload cannot be stamped", "keep a confined Reloader", True),
    "reload-not-stamped": Cause(
        "A release asks for reloads, and its values name no source in the input", _EDITION_3
    ),
    "reload-not-stamped/wave": Cause("Wave's annotations are not read", "set edition: 2 or later"),
    "stamp-ignored": Cause("Flux or Argo CD does not apply the stamp", "", True),
    "source-other-branch": Cause("A source's app follows another branch", "", True),
    "stamps-homeless": Cause(
        "The stamps cannot be committed",
        "do as the reason says, or use the Argo CD plugin or repo render",
        True,
    ),
    "stamps-kept": Cause(
        "The stamps are kept, since an unseen app may build the same files",
        "run repo stamp --apps with the name of each app that is seen",
    ),
    "baseline-blocks": Cause(
        "A change outside Git cannot restart a workload that the baseline spares",
        "run repo stamp --drop-baseline. Each spared workload then restarts once; --apps and "
        "--namespaces narrow that",
    ),
    "chart-not-rendered": Cause("A HelmRelease's chart is not rendered", _EDITION_3),
    "chart-not-rendered/edition-3": Cause(
        "A HelmRelease is stamped without its chart",
        f"remove any krm-reloader.dev/chart: skip, or {_REVIEW}",
    ),
    "chart-unavailable": Cause("A chart cannot be had or rendered", _SEE_REASON, True),
    "app-unavailable": Cause("An app is ignored, or cannot be built here", _SEE_REASON, True),
    "app-failed": Cause("An app fails to build", "fix the error that the run prints", True),
    "variables-unseen": Cause("An app may get variables from outside Git", _SEE_REASON, True),
    "kind-unknown": Cause(
        "An object of an unknown kind may run pods",
        "add a row under kinds, or list it under repo.reviewed",
    ),
}


def find_cause(blocker: Blocker, in_repository: bool) -> Cause:
    """Return the cause under which the answer lists a blocker."""
    if blocker.host:
        return _FETCH
    if blocker.code == "app-not-rendered" or (
        blocker.code == "chart-not-rendered" and not in_repository
    ):
        return _NOT_RENDERED
    return _CAUSES.get(f"{blocker.code}/{blocker.variant}") or _CAUSES.get(blocker.code, _OTHER)
