"""Choose the Flux variables that the workloads of an app may carry in an annotation (edition 3).

The annotation is committed in a file that other apps may build too, and each of them fills in its
own variables. So an expression is carried only if it is safe in all of those apps.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import PurePosixPath

from krm_reloader.manifests.resource import Resource
from krm_reloader.repo.apps.model import AppKey, BuiltApp
from krm_reloader.repo.flux.artifacts import UNFILLED
from krm_reloader.repo.flux.building import FluxBuild
from krm_reloader.repo.flux.envsubst import Expression, SubstitutionError, find_expressions
from krm_reloader.repo.flux.substitution import Substitution
from krm_reloader.stamping.carried import CarriedKey, CarriedVariable
from krm_reloader.stamping.provenance import Provenance
from krm_reloader.yamltext.nodes import value_at
from krm_reloader.yamltext.secret_text import has_secret

# An object's annotations may have 256 KiB in all, and a ConfigMap four times as much.
_LONGEST_VALUE = 16 * 1024


def mark_carried_variables(apps: Sequence[BuiltApp]) -> list[BuiltApp]:
    """Return the apps, with the `fill_in` and `carried` of each object in its provenance."""
    flux = {
        built.key: _FluxApp(built, build)
        for built in apps
        if isinstance(build := built.build.locator, FluxBuild) and build.substitution.is_on
    }
    sharers = _find_sharers(flux, apps)
    marked = []
    for built in apps:
        provenance = dict(built.build.provenance)
        if own := flux.get(built.key):
            provenance |= own.mark_objects(sharers[built.key])
        elif built.ancestors and (parent := flux.get(built.ancestors[-1].key)):
            # The stamps of a release's workloads are in the HelmRelease, which Flux substitutes.
            for resource, known in provenance.items():
                if known.release and parent.substitution.applies_to(known.release):
                    provenance[resource] = known._replace(fill_in=parent.substitution.fill_in)
        marked.append(built._replace(build=built.build._replace(provenance=provenance)))
    return marked


class _FluxApp:
    """A Kustomization whose objects Flux substitutes."""

    def __init__(self, built: BuiltApp, build: FluxBuild) -> None:
        self.built, self.build = built, build

    @property
    def substitution(self) -> Substitution:
        return self.build.substitution

    def mark_objects(self, sharers: Sequence["_FluxApp | None"]) -> dict[Resource, Provenance]:
        """Return the provenance of each substituted object. A sharer of None is an unseen app."""

        @cache
        def may_carry(expression: Expression) -> bool:
            return all(app and app.accepts(expression) for app in (self, *sharers))

        marked = {}
        for resource in filter(self.substitution.applies_to, self.built.build.resources):
            known = self.built.build.provenance.get(resource, Provenance())
            texts = (known.variable_texts or {}).items()
            keys = ((name, self._split_key(text, may_carry)) for name, text in texts)
            carried = {name: key for name, key in keys if key.variables}
            marked[resource] = known._replace(fill_in=self.substitution.fill_in, carried=carried)
        return marked

    def accepts(self, expression: Expression) -> bool:
        """Say whether this app could fill in an expression in an annotation with no harm."""
        variables = {name: self.substitution.variables.find(name) for name in expression.names}
        if any(self._may_be_secret(name) for name in variables):
            return False
        # kustomize-controller can refuse a variable that nothing defines.
        is_defined = all(variable.value is not None for variable in variables.values())
        if not is_defined and not any(expression.text in text for text in self._list_texts()):
            return False
        # With any other character, Flux would write the annotation in quotes and not as a block.
        value = self.substitution.fill_in(expression.text)
        is_plain = expression.text.isascii() and expression.text.isprintable()
        return is_plain and len(value) <= _LONGEST_VALUE and value.replace("\t", "").isprintable()

    def _may_be_secret(self, name: str) -> bool:
        variable = self.substitution.variables.find(name)
        kinds = {kind for kind, _ in variable.overriders}
        if "Secret" in kinds or (variable.source and variable.source.kind == "Secret"):
            return True
        if variable.value and (
            variable.value.startswith("ENC[") or UNFILLED.search(variable.value)
        ):
            return True
        # A parent may pass a Secret's text on: as a variable, or in a patch of an expression.
        spec = dict(self.built.app.declaration.data["spec"])
        inline = value_at(spec.pop("postBuild", None), ("substitute", name))
        sources = self.built.build.variables.sources
        return has_secret([spec, inline, *(value_at(r.data, ("data", name)) for r in sources)])

    def _list_texts(self) -> Iterator[str]:
        for known in self.built.build.provenance.values():
            yield from (known.variable_texts or {}).values()

    def _split_key(self, text: str, may_carry: Callable[[Expression], bool]) -> CarriedKey:
        """Keep the expressions that may be carried in a key's text, and fill in the others."""
        try:
            expressions = list(find_expressions(text))
        except SubstitutionError:
            # Flux reads the key in its YAML form, where an escape can hide what breaks the text.
            expressions = []
        parts, position, carried, is_complete = [], 0, [], True
        for expression in expressions:
            value = self.substitution.fill_in(expression.text)
            variables = map(self.substitution.variables.find, expression.names)
            is_outside = any(v.overriders or v.is_configured for v in variables)
            if may_carry(expression._replace(start=0)):
                carried.append(CarriedVariable(expression.text, value, is_outside))
            else:
                parts += [text[position : expression.start], value]
                position = expression.start + len(expression.text)
                is_complete &= not is_outside
        return CarriedKey("".join([*parts, text[position:]]), tuple(carried), is_complete)


def _find_sharers(
    flux: Mapping[AppKey, _FluxApp], apps: Sequence[BuiltApp]
) -> dict[AppKey, list[_FluxApp | None]]:
    """Return, for each app, the apps that build a file which could hold that app's stamps."""
    owners: dict[str, set[AppKey]] = defaultdict(set)
    owners_below: dict[str, set[AppKey]] = defaultdict(set)
    for key, app in flux.items():
        for file in app.build.list_stamp_holders():
            owners[file].add(key)
            for path in (file, *map(str, PurePosixPath(file).parents)):
                owners_below[path].add(key)
    sharers: dict[AppKey, list[_FluxApp | None]] = defaultdict(list)
    for built in apps:
        gap = built.build.gap
        # The inputs of an unseen app can be whole folders.
        index, paths = (owners_below, gap.inputs) if gap else (owners, built.build.inputs)
        if gap or built.key in flux:
            for key in {key for path in paths & index.keys() for key in index[path]}:
                sharers[key].append(None if gap else flux[built.key])
    return sharers
