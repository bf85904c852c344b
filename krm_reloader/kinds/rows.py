"""Turn a row of the kinds table, built in or a user's, into a `Kind`."""

from typing import Any, NamedTuple

from krm_reloader.kinds.paths import Path, find, parse_path
from krm_reloader.manifests.fields import Data, FieldError
from krm_reloader.yamltext.nodes import Route, value_at

SOURCE_KINDS = ("ConfigMap", "Secret", "SecretProviderClass")
NAMING_SHAPES = ("name", "keySelector")
SHAPES = (*NAMING_SHAPES, "env", "envFrom", "container", "volume", "projection", "camel")
TARGETS = ("podTemplates", "podAnnotations", "env", "envStrings", "postRenderers")


class ReferencePath(NamedTuple):
    """Where references lie, and in what shape. Only the naming shapes need a `kind`."""

    path: Path
    shape: str
    kind: str


class Part(NamedTuple):
    """Targets of one type, and the references they are stamped for. Paths start at `at`."""

    at: Path
    target: str
    paths: tuple[Path, ...]
    references: tuple[ReferencePath, ...]


class Condition(NamedTuple):
    """A test of an object's fields, and what to say when it is met.

    A `skipWhen` or `warnWhen` item in the `kinds` setting can also have these fields:

    - `every: {with: A, has: B}` is met if some list items set field A to a value other than 0, and
      all of those items also have field B.
    - `holdsSome: true` says that the condition stops only some of the pods from restarting.
    """

    path: Path
    among: tuple[str, ...] | None
    outside: tuple[str, ...] | None
    default: str | None
    message: str
    every: tuple[str, str] | None = None
    holds_some: bool = False

    def met_at(self, data: Data) -> Route | None:
        """Return the field that meets the condition, or None."""
        found = find(data, self.path)
        if not found and self.outside is None and self.default is None:
            return None
        stem = self.path[: self.path.index(None)] if None in self.path else self.path
        route = found[0][0] if found else tuple(step for step in stem if step)
        values = [value for _, value in found]
        if not found and self.default is not None and not find(data, stem):
            values = [self.default]
        if self.every:
            weight, field = self.every
            items = [item for item in values if value_at(item, (weight,)) not in (None, "0")]
            return route[:-1] if items and all(item.get(field) for item in items) else None
        if self.outside is not None:
            return None if any(value in self.outside for value in values) else route
        holds = any(value != "" and (self.among is None or value in self.among) for value in values)
        return route if holds else None


class RolloutRules(NamedTuple):
    """What a kind's controller does with a new pod template.

    These are the options under `rollout` in the `kinds` setting:

    - `keepsPods` is the reason to print if the controller replaces no running pod.
    - `batch: true` says that the pods run to completion, as a Job's pods do.
    - `comparesText: true` says that the controller treats `1Gi` and `1073741824` as different.
    - `podFields` lists the only fields that reach the pods, if they differ from the targets.
    """

    keeps_pods: str = ""
    is_batch: bool = False
    compares_text: bool = False
    pod_fields: tuple[Path, ...] | None = None


class Kind(NamedTuple):
    """How to stamp one group and kind. docs/kinds.md describes each field."""

    group: str
    kind: str
    parts: tuple[Part, ...]
    opt_in: bool
    strategy: str | None
    partial: bool
    merged: bool
    immutable: bool
    annotations_reach_pods: bool
    workload_ref: Path | None
    skip_when: tuple[Condition, ...]
    warn_when: tuple[Condition, ...]
    rollout: RolloutRules
    edition: int
    note: str

    @property
    def has_whole_templates(self) -> bool:
        """Whether the object shows all of its pods' spec, so that no operator adds to it."""
        return not self.partial and all(part.target == "podTemplates" for part in self.parts)

    @property
    def pod_paths(self) -> list[Path]:
        """The fields that are known to go into the pods."""
        paths: list[Path] = []
        for part in self.parts:
            # A reference that is looked for in the whole spec tells nothing of the other fields.
            referring = [listed.path for listed in part.references if listed.path != ("spec",)]
            paths += [part.at + path for path in (*part.paths, *referring)]
        return paths if self.rollout.pod_fields is None else list(self.rollout.pod_fields)


def read_row(row: Data, at: Route = ()) -> Kind:
    """Read a row whose types the schema has checked. `at` is its place, for errors."""
    _check_group(row, at)
    parts = [_part(part, (*at, "parts", i)) for i, part in enumerate(row.get("parts", []))]
    if not parts or any(key in row for key in (*TARGETS, "references")):
        parts.insert(0, _part(row, at))
    return Kind(
        group=row["group"],
        kind=row["kind"],
        parts=tuple(parts),
        opt_in=row.get("optIn", False) or row.get("immutable", False),
        strategy=row.get("strategy"),
        partial=row.get("partial", False),
        merged=row.get("merged", False),
        immutable=row.get("immutable", False),
        annotations_reach_pods=row.get("annotationsReachPods", False),
        workload_ref=read_path(row, "workloadRef", at) if "workloadRef" in row else None,
        skip_when=_conditions(row, "skipWhen", at),
        warn_when=_conditions(row, "warnWhen", at),
        rollout=_rollout(row.get("rollout", {}), (*at, "rollout")),
        edition=row.get("edition", 1),
        note=row.get("note", ""),
    )


def check_producer(row: Data, at: Route) -> Data:
    """Check what the schema cannot in a row of `producers`, and return the row."""
    _check_group(row, at)
    is_source = not row["group"] and row["kind"] in ("ConfigMap", "Secret")
    if is_source != ("mirror" in row):
        raise FieldError(
            at,
            'must have the field "mirror" (which describes a controller that copies objects) if '
            '"kind" is ConfigMap or Secret, and must not have that field for any other kind; '
            'change "mirror" or "kind"',
        )
    if not is_source and ("keys" in row) == any(key in row for key in ("hashed", "unordered")):
        raise FieldError(
            at,
            'set either "hashed" (the fields that determine the generated ConfigMap or Secret) or '
            '"keys" (the maps that contain its keys and values), but not both',
        )
    if "each" in row and "name" not in row:
        raise FieldError(
            at,
            'has the field "each" but lacks the field "name"; set "name" to the field of each '
            "list item that names the generated ConfigMap or Secret",
        )
    for key in ("name", "hashed", "unordered", "unlessSet"):
        read_paths(row, key, at)
    for index, path in enumerate(read_paths(row, "keys", at)):
        if None in path:
            raise FieldError(
                (*at, "keys", index),
                "must point to a single map, so it cannot contain []; put the list's path in the "
                'field "each", and write this path relative to a list item',
            )
    for key in row.keys() & {"each", "metadata", "makesAt", "when"}:
        read_path(row, key, at)
    if "unless" in row:
        read_path(row["unless"], "path", (*at, "unless"))
    return row


def _check_group(row: Data, at: Route) -> None:
    if "/" in row["group"]:
        group = row["group"].partition("/")[0]
        raise FieldError((*at, "group"), f'is an apiVersion; write only the group, "{group}"')


def _rollout(given: Data, at: Route) -> RolloutRules:
    return RolloutRules(
        given.get("keepsPods", ""),
        given.get("batch", False),
        given.get("comparesText", False),
        read_paths(given, "podFields", at) if "podFields" in given else None,
    )


def read_paths(parent: Data, key: str, at: Route) -> tuple[Path, ...]:
    """Read a list of field paths, which may be absent."""
    return tuple(read_path(parent[key], i, (*at, key)) for i in range(len(parent.get(key, ()))))


def read_path(parent: Any, key: str | int, at: Route) -> Path:
    """Read one field path of a row."""
    try:
        path: str | Path = parent[key]
        return parse_path(path) if isinstance(path, str) else path
    except ValueError as error:
        raise FieldError((*at, key), str(error)) from None


def _part(part: Data, at: Route) -> Part:
    targets = [key for key in TARGETS if key in part]
    if len(targets) != 1:
        raise FieldError(
            at,
            f"set exactly one of {', '.join(TARGETS)}, to say which field of the resource gets "
            "the stamps",
        )
    target = targets[0]
    if target == "podTemplates":
        paths = read_paths(part, target, at)
    else:
        paths = (read_path(part, target, at),)
        if paths[0][-1] is None:
            raise FieldError(
                (*at, target), f'"{part[target]}" must end in a field name; remove the final []'
            )
    references = []
    for index, given in enumerate(part.get("references", [])):
        route, shape = (*at, "references", index), given.get("shape", "name")
        if shape in NAMING_SHAPES and "kind" not in given:
            raise FieldError(
                route,
                'lacks the field "kind"; set it to the kind that this reference points to, '
                f"one of: {', '.join(SOURCE_KINDS)}",
            )
        references.append(
            ReferencePath(read_path(given, "path", route), shape, given.get("kind", ""))
        )
    return Part(read_path(part, "at", at) if "at" in part else (), target, paths, tuple(references))


def _conditions(row: Data, key: str, at: Route) -> tuple[Condition, ...]:
    return tuple(
        Condition(
            read_path(given, "path", (*at, key, index)),
            tuple(given["in"]) if "in" in given else None,
            tuple(given["notIn"]) if "notIn" in given else None,
            given.get("default"),
            given["message"],
            (given["every"]["with"], given["every"]["has"]) if "every" in given else None,
            given.get("holdsSome", False),
        )
        for index, given in enumerate(row.get(key, []))
    )
