"""The stamp that restarts a workload whose config changed while its other stamps did not.

It is written as the stamp of a ConfigMap, so every target and every location can carry it. No real
ConfigMap can have that name.
"""

from collections.abc import Iterable

from krm_reloader.repo.checkout.copies import Checkout
from krm_reloader.repo.stamps.kept import Deployed
from krm_reloader.stamping.dependencies import Dependency
from krm_reloader.stamping.sources.source import NO_SOURCES
from krm_reloader.stamping.stamps import Stamp, stamp_names

RESTART_SOURCE = "KRM_RELOADER_RESTART"
RESTART_NAMES = stamp_names("ConfigMap", RESTART_SOURCE)


def list_restart_stamps(stamps: Iterable[Stamp]) -> list[Stamp]:
    """Return the restart stamps among a workload's stamps."""
    return [stamp for stamp in stamps if stamp.name in RESTART_NAMES]


def keep_restart_stamp(user: Deployed) -> Deployed:
    """Keep a committed restart stamp, since taking it out would restart the workload."""
    kept = list_restart_stamps(user.committed)
    return _replace_stamps(user, kept) if kept and not user.kept else user


def copy_restart_stamp(user: Deployed, checkout: Checkout) -> Deployed:
    """Give a rendered workload the restart stamp that `repo stamp` has committed since."""
    committed = user.workload.read_stamps(user.location.read(checkout))
    return keep_restart_stamp(user._replace(committed=committed))


def set_restart_stamp(user: Deployed, value: str) -> Deployed:
    """Give each of a workload's targets a restart stamp with this value."""
    source = Dependency("ConfigMap", RESTART_SOURCE, [], NO_SOURCES, hashes=frozenset([value]))
    strategy = user.workload.kind.strategy or "annotations"
    targets = (stamped.target for stamped in user.workload.targets)
    return _replace_stamps(user, [s for t in targets for s in t.place([source], strategy, "", [])])


def _replace_stamps(user: Deployed, stamps: list[Stamp]) -> Deployed:
    return user._replace(stamps=[*(s for s in user.stamps if s.name not in RESTART_NAMES), *stamps])
