"""The conditions under which the API server refuses a change. `refusals` has the table."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from krm_reloader.manifests.quantities import is_less, quantity
from krm_reloader.plan.apiserver.apply import Update
from krm_reloader.plan.apiserver.defaults import list_mappings
from krm_reloader.settings.selectors import OPERATORS, Term
from krm_reloader.yamltext.nodes import value_at

_SIZE = ("resources", "requests", "storage")


class Case(NamedTuple):
    """An update, and whether each StorageClass of either side lets claims grow."""

    update: Update
    expandable_classes: Mapping[str, bool]

    def before(self, *route: str) -> Any:
        """Return a field of the spec before the apply."""
        return value_at(self.update.before, ("spec", *route))

    def after(self, *route: str) -> Any:
        """Return a field of the spec after the apply."""
        return value_at(self.update.after, ("spec", *route))

    def compare(self, *route: str) -> tuple[Any, Any]:
        """Return a field of the spec before and after the apply."""
        return self.before(*route), self.after(*route)

    def status(self, *route: str) -> Any:
        """Return a field of the live object's status."""
        return value_at(self.update.old.data, ("status", *route)) if self.update.is_live else None


def selector_misses(case: Case) -> bool:
    """The template's labels do not satisfy the selector."""
    labels = case.after("template", "metadata", "labels") or {}
    wanted, terms = (case.after("selector", key) for key in ("matchLabels", "matchExpressions"))
    if not isinstance(labels, dict) or not case.after("template", "spec", "containers"):
        return False
    if isinstance(wanted, dict) and any(labels.get(key) != wanted[key] for key in wanted):
        return True
    return isinstance(terms, list) and any(_fails(term, labels) for term in terms)


def _fails(term: Any, labels: dict[str, Any]) -> bool:
    key, operator, values = (value_at(term, (name,)) for name in ("key", "operator", "values"))
    known = OPERATORS.get(str(operator))
    listed = tuple(values) if isinstance(values, list) else ()
    return known is not None and not Term(str(key), known, listed).matches(labels)


def leaves_rolling_update(field: str, other_type: str) -> Callable[[Case], bool]:
    """The strategy is of another type, and has `rollingUpdate`, if only as an earlier default."""
    return lambda case: (
        case.after(field, "type") == other_type and case.after(field, "rollingUpdate") is not None
    )


def has_started(case: Case) -> bool:
    """The Job is not suspended, or an export shows that it ran before it was."""
    return bool(case.before("suspend") != "true" or case.status("startTime"))


def is_unstarted(case: Case) -> bool:
    """The Job is suspended and has never run."""
    return not has_started(case)


def is_not_elastic(case: Case) -> bool:
    """The Job is not an indexed one whose completions change in step with its parallelism."""
    is_indexed = case.after("completionMode") == "Indexed"
    return not (is_indexed and case.after("completions") == case.after("parallelism"))


def loses_toleration(case: Case) -> bool:
    """A toleration is gone, or changed in more than its time."""
    keys = ("key", "operator", "value", "effect")
    before, after = (
        [[value_at(item, (key,)) for key in keys] for item in list_mappings(tolerations)]
        for tolerations in case.compare("tolerations")
    )
    return any(toleration not in after for toleration in before)


def is_over_a_mebibyte(case: Case) -> bool:
    """The values of a ConfigMap or a Secret pass the limit. Each character stands for a byte."""
    fields = (case.update.after.get(name, {}) for name in ("data", "binaryData"))
    return sum(len(value) for field in fields for value in field.values()) > 2**20


def exposes_headless(case: Case) -> bool:
    """The Service stays without an address, and is of a type that needs one."""
    return case.after("clusterIP") == "None" and case.after("type") in ("NodePort", "LoadBalancer")


def was_set(path: str) -> Callable[[Case], bool]:
    """The field, which may be set once, had a value already."""
    return lambda case: case.before(*path.split(".")) is not None


def is_unbound(case: Case) -> bool:
    """An export shows that the claim is not bound."""
    return case.status("phase") not in (None, "Bound")


def shrinks(case: Case) -> bool:
    """A bound claim asks for less, and not just to take back part of a request to grow."""
    capacity = case.status("capacity", "storage")
    if isinstance(capacity, str) and is_less(quantity(capacity), case.after(*_SIZE)):
        return False
    return not is_unbound(case) and is_less(case.after(*_SIZE), case.before(*_SIZE))


def grows(case: Case) -> bool:
    """A bound claim asks for more."""
    return not is_unbound(case) and is_less(case.before(*_SIZE), case.after(*_SIZE))


def can_expand(case: Case) -> bool | None:
    """Say whether the claim's class allows expansion, or None if that class is not in view."""
    name = case.before("storageClassName")
    if name is None:
        # The cluster may have given it the default class, which only an export shows.
        return False if case.update.is_live else None
    return case.expandable_classes.get(str(name)) if name else False


def changes_primary_family(case: Case) -> bool:
    """The Service's first IP family differs. A headless Service with no selector may change it."""
    is_bare = case.after("clusterIP") == "None" and not case.after("selector")
    old, new = case.compare("ipFamilies")
    return not is_bare and isinstance(old, list) and isinstance(new, list) and old[0] != new[0]


def changes_ranges(case: Case) -> bool:
    """A ServiceCIDR changes in more than a second range after its only one."""
    before, after = case.compare("cidrs")
    return not (isinstance(after, list) and before == after[:1])


def changes_scopes(case: Case) -> bool:
    """A quota's scopes differ in more than their order."""
    before, after = (set(map(str, side("scopes") or ())) for side in (case.before, case.after))
    return before != after


def extends_deadline(case: Case) -> bool:
    """The Pod had a deadline, and now has none or a later one."""
    before, after = case.compare("activeDeadlineSeconds")
    if before is None:
        return False
    return after is None or is_less(quantity(str(before)), quantity(str(after)))


def is_gated(case: Case) -> bool:
    """The Pod has a scheduling gate, so its choice of nodes can still be narrowed."""
    return case.before("schedulingGates") is not None


def loses_node_selector(case: Case) -> bool:
    """An entry of a gated Pod's node selector is removed or changed."""
    before = case.before("nodeSelector")
    entries = before.items() if is_gated(case) and isinstance(before, dict) else ()
    return any(case.after("nodeSelector", key) != value for key, value in entries)


def gains_gate(case: Case) -> bool:
    """The Pod has a new scheduling gate."""
    before, after = map(list_mappings, case.compare("schedulingGates"))
    return any(gate.get("name") not in [old.get("name") for old in before] for gate in after)


def drops_stored_version(case: Case) -> bool:
    """A CRD no longer lists a version in which the server has stored objects."""
    old, new = map(list_mappings, case.compare("versions"))
    stored = case.status("storedVersions")
    if not isinstance(stored, list):
        stored = [version.get("name") for version in old if version.get("storage") == "true"]
    listed = [version.get("name") for version in new]
    return any(name not in listed for name in stored)
