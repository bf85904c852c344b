"""Which sources a workload restarts for, by Stakater Reloader's annotations."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from krm_reloader.kinds.rows import SOURCE_KINDS
from krm_reloader.manifests import fields
from krm_reloader.manifests.fields import Data
from krm_reloader.manifests.resource import Resource
from krm_reloader.settings.values import GO_TRUE
from krm_reloader.yamltext.nodes import Route


class Annotated(NamedTuple):
    """A map of annotations, and where it is."""

    resource: Resource
    route: Route
    values: Data


class Annotation(NamedTuple):
    """One annotation's text, and where it is."""

    text: str
    resource: Resource
    route: Route

    def entries(self) -> list[str]:
        """Split a list as Reloader does: at every comma, even one inside a pattern."""
        return [entry for part in self.text.split(",") if (entry := part.strip())]


class Choice(NamedTuple):
    """Which sources of one kind a workload's Reloader annotations ask to track.

    `auto` is None where they say nothing, so that `autoReloadAll` decides. `listings` are the
    `reload` annotations.
    """

    auto: bool | None = None
    search: bool = False
    listings: tuple[Annotation, ...] = ()
    excluded: frozenset[str] = frozenset()

    @property
    def opts_in(self) -> bool:
        """Whether the annotations ask for any restart."""
        return bool(self.auto or self.search or any(map(Annotation.entries, self.listings)))


# By kind of source.
Choices = dict[str, Choice]

_NO_ANNOTATIONS = dict.fromkeys(SOURCE_KINDS, Choice())


def read_annotations(maps: Iterable[Annotated], keys: Collection[str]) -> dict[str, Annotation]:
    """Return the `keys` that are present. Later maps win."""
    found = {}
    for resource, route, values in maps:
        if values.keys().isdisjoint(keys):
            continue
        for key in keys:
            if key not in values:
                continue
            with resource.checked():
                found[key] = Annotation(fields.text(values, key, route), resource, (*route, key))
    return found


def choose(
    on_workload: Iterable[Annotated], on_pods: Iterable[Annotated], keys: dict[str, str]
) -> Choices:
    """Decide for each kind of source. The workload's annotations count, or else the pods'."""
    outer = read_annotations(on_workload, keys.values())
    inner = read_annotations(on_pods, keys.values()) if on_pods else {}
    if not outer and not inner:
        return _NO_ANNOTATIONS
    choices = {}
    for kind in SOURCE_KINDS:
        prefix = kind[0].lower() + kind[1:]
        deciding = [keys[name] for name in ("auto", f"{prefix}Auto", "search", f"{prefix}Reload")]
        chosen = outer if any(key in outer for key in deciding) else inner
        *autos, search, listing = (chosen.get(key) for key in deciding)
        said = [auto.text for auto in autos if auto and auto.text]
        excludes = filter(None, (found.get(keys[f"{prefix}Exclude"]) for found in (outer, inner)))
        choices[kind] = Choice(
            auto=any(text in GO_TRUE for text in said) if said else None,
            search=search is not None and search.text == "true",
            listings=(listing,) if listing else (),
            excluded=frozenset(name for exclude in excludes for name in exclude.entries()),
        )
    return choices


def joined(own: Choices, others: list[Choices]) -> Choices:
    """Join the choices of a chart's workloads, which all restart together, with its release's.

    Whatever one of them asks for counts, unless the release's own annotations say otherwise.
    """
    choices = {}
    for kind, choice in own.items():
        in_values = [other[kind] for other in others]
        every = [choice, *in_values]
        autos = [one.auto for one in every if one.auto is not None]
        asking = [one for one in in_values if one.auto]
        unwanted = (name for one in in_values for name in one.excluded)
        choices[kind] = Choice(
            auto=max(autos, default=None) if choice.auto is None else choice.auto,
            search=any(one.search for one in every),
            listings=tuple(listing for one in every for listing in one.listings),
            excluded=choice.excluded.union(
                name for name in unwanted if all(name in one.excluded for one in asking)
            ),
        )
    return choices


def opted_in(choices: Choices) -> Choices:
    """Return the choices with `auto` on, wherever no annotation of Reloader's has set it."""
    return {
        kind: choice._replace(auto=choice.auto is not False) for kind, choice in choices.items()
    }
