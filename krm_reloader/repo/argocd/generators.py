"""Turn an ApplicationSet's generators into sets of parameters."""

import json
from collections.abc import Callable, Sequence
from typing import NamedTuple

from krm_reloader.manifests import fields
from krm_reloader.manifests.fields import Data, FieldError
from krm_reloader.repo.apps.go_templates import as_json
from krm_reloader.repo.argocd.cluster_generator import generate_from_clusters
from krm_reloader.repo.argocd.git_generator import generate_from_git
from krm_reloader.repo.argocd.parameter_sets import flatten, parse_sets
from krm_reloader.repo.argocd.templating import Syntax
from krm_reloader.repo.checkout.copies import Checkout
from krm_reloader.results import field_path, suggestion
from krm_reloader.settings.selectors import read_selector, selects
from krm_reloader.yamltext.nodes import Route, overlaid

# What each generator that a checkout cannot answer would ask.
_REMOTE = {
    "scmProvider": "the Git host",
    "pullRequest": "the Git host",
    "clusterDecisionResource": "the cluster",
    "plugin": "an external service",
}


class UnansweredError(Exception):
    """A generator needs what the checkout does not hold. The message is the reason."""


class Generators(NamedTuple):
    """What the generators of one ApplicationSet work with.

    `checkout` gives the files of a repository's URL, or raises `UnansweredError`.
    `clusters` is None where the config lists none.
    """

    syntax: Syntax
    checkout: Callable[[str], Checkout]
    clusters: Sequence[Data] | None

    def parameters(self, item: Data, at: Route) -> list[Data]:
        """Return the sets that one item of a `generators` list yields."""
        return self._run_for_each(item, at, [{}])[0]

    def _run_for_each(self, item: Data, at: Route, outer_sets: list[Data]) -> list[list[Data]]:
        """Run an item once for each set of a matrix's first generator, sharing Helm's runs."""
        name, generator = read_generator(item, at)
        if name in _REMOTE:
            raise UnansweredError(
                f"its {name} generator needs data from {_REMOTE[name]}, which krm-reloader does "
                "not query"
            )
        route = (*at, name)
        own = {key: value for key, value in generator.items() if key not in ("template", "values")}
        filled = self.syntax.fill([(own, outer) for outer in outer_sets])
        groups = [_LOCAL[name](self, spec, route) for spec in filled]
        if values := fields.mapping(generator, "values", route):
            groups = self._add_values(values, groups, outer_sets)
        if name == "clusters" and fields.flag(generator, "flatList", route):
            groups = [[{"clusters": sets}] for sets in groups]
        selector = read_selector(item, at)
        return [[one for one in sets if selects(selector, flatten(one))] for sets in groups]

    def _add_values(
        self, values: Data, groups: list[list[Data]], outer_sets: list[Data]
    ) -> list[list[Data]]:
        jobs = [
            (values, overlaid(parameters, outer))
            for sets, outer in zip(groups, outer_sets, strict=True)
            for parameters in sets
        ]
        added = ({"values": filled} for filled in self.syntax.fill(jobs))
        if not self.syntax.go:
            added = (flatten(nested) for nested in added)
        return [[{**parameters, **next(added)} for parameters in sets] for sets in groups]

    def _list(self, generator: Data, at: Route) -> list[Data]:
        sets = []
        for route, element in fields.mappings(generator, "elements", at):
            parameters = as_json(element)
            sets.append(parameters if self.syntax.go else _flatten_element(parameters, route))
        return sets + parse_sets(fields.text(generator, "elementsYaml", at), "<elementsYaml>")

    def _git(self, generator: Data, at: Route) -> list[Data]:
        checkout = self.checkout(fields.text(generator, "repoURL", at))
        return generate_from_git(generator, at, checkout, go=self.syntax.go)

    def _clusters(self, generator: Data, at: Route) -> list[Data]:
        if self.clusters is None:
            cure = "list the clusters under repo.clusters in your krm-reloader config"
            raise UnansweredError(
                f"its clusters generator needs the list of clusters registered in Argo CD; {cure}"
            )
        return generate_from_clusters(generator, at, self.clusters, go=self.syntax.go)

    def _matrix(self, generator: Data, at: Route) -> list[Data]:
        children = fields.mappings(generator, "generators", at)
        if len(children) != 2:
            raise FieldError(
                (*at, "generators"), f"must have exactly two generators, but has {len(children)}"
            )
        (first_route, first), (second_route, second) = children
        outer_sets = self.parameters(first, first_route)
        groups = self._run_for_each(second, second_route, outer_sets)
        return [
            overlaid(inner, outer) if self.syntax.go else _join_sets(outer, inner, at)
            for outer, sets in zip(outer_sets, groups, strict=True)
            for inner in sets
        ]

    def _merge(self, generator: Data, at: Route) -> list[Data]:
        keys = [str(key) for key in fields.sequence(generator, "mergeKeys", at)]
        children = fields.mappings(generator, "generators", at)
        if not keys or len(children) < 2:
            raise FieldError(
                at, "is incomplete; a merge generator needs mergeKeys and at least two generators"
            )
        merged, *overrides = (
            _index_by_keys(self.parameters(child, route), keys, route) for route, child in children
        )
        for override in overrides:
            merged = {key: overlaid(base, override.get(key, {})) for key, base in merged.items()}
        return list(merged.values())


_LOCAL: dict[str, Callable[[Generators, Data, Route], list[Data]]] = {
    "list": Generators._list,
    "git": Generators._git,
    "clusters": Generators._clusters,
    "matrix": Generators._matrix,
    "merge": Generators._merge,
}


def read_generator(item: Data, at: Route) -> tuple[str, Data]:
    """Return the name and the fields of the generator in an item of `generators`."""
    names = [name for name in item if name != "selector" and item[name] is not None]
    if not names:
        cure = "if an overlay fills in the generator, pass that overlay as an ENTRY argument"
        raise UnansweredError(
            f"its {field_path(at)} does not name a generator type (list or git, for example); "
            f"{cure}"
        )
    if len(names) > 1:
        raise FieldError(
            at, f"contains {len(names)} generators; put exactly one generator in each list entry"
        )
    if names[0] not in _LOCAL and names[0] not in _REMOTE:
        message = f"is not a generator; {suggestion(str(names[0]), [*_LOCAL, *_REMOTE])}"
        raise FieldError((*at, names[0]), message)
    return names[0], fields.mapping(item, names[0], at)


def _flatten_element(element: Data, at: Route) -> Data:
    flat = {key: value for key, value in element.items() if key != "values"}
    flat |= {f"values.{key}": value for key, value in fields.mapping(element, "values", at).items()}
    for key, value in flat.items():
        if not isinstance(value, str):
            raise FieldError((*at, key), "is not a string; quote it, or set goTemplate: true")
    return flat


def _join_sets(first: Data, second: Data, at: Route) -> Data:
    for key in first.keys() & second.keys():
        if first[key] != second[key]:
            cure = "rename the parameter in one generator (in a git generator, set pathParamPrefix)"
            raise FieldError(
                at, f'has two generators that set the parameter "{key}" to different values; {cure}'
            )
    return first | second


def _index_by_keys(sets: list[Data], keys: list[str], at: Route) -> dict[str, Data]:
    found = {
        json.dumps([parameters.get(key) for key in keys], sort_keys=True): parameters
        for parameters in sets
    }
    if len(found) < len(sets):
        message = (
            f"generates two parameter sets with the same {', '.join(keys)}; add a key to "
            "mergeKeys that tells the sets apart"
        )
        raise FieldError(at, message)
    return found
