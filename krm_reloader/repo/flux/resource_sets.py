"""Expand a ResourceSet of Flux Operator into the objects that the operator would apply."""

import itertools
import math
import re
import zlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import yaml

from krm_reloader.manifests import fields
from krm_reloader.manifests.fields import Data, FieldError
from krm_reloader.manifests.files import Text
from krm_reloader.manifests.resource import Resource
from krm_reloader.plan.apply_rules import ApplyRules
from krm_reloader.render.model import unavailable
from krm_reloader.repo.apps.go_templates import LITERAL, GoTemplateError, as_json, execute
from krm_reloader.repo.apps.model import Build, Lookup, RepoApp
from krm_reloader.repo.apps.workspace import Workspace
from krm_reloader.repo.flux.building import add_common_metadata
from krm_reloader.repo.locations.location import KnownLocations, refuse_stamps
from krm_reloader.settings.selectors import read_selector, selects
from krm_reloader.yamltext.nodes import value_at

OPERATOR_GROUP = "fluxcd.controlplane.io"

PROVIDER = "ResourceSetInputProvider"
_RECONCILE = f"{OPERATOR_GROUP}/reconcile"
# With one of these annotations, the operator fills in an object's data from the cluster.
_FILLED_IN = {f"{OPERATOR_GROUP}/copyFrom", f"{OPERATOR_GROUP}/convertKubeConfigFrom"}
_MOST_PERMUTATIONS = 10_000
_NO_LOCATION = "a ResourceSet's template makes it; move it to a folder that a Kustomization builds"

_SPEC = ("spec",)
_ACTION = re.compile(rf"<<((?>(?:{LITERAL}|(?!>>).)*))>>|\{{", re.DOTALL)
_FUNCTION = re.compile(rf"{LITERAL}|(?<![\w.$])(?:inputs|slugify|mustToYaml)\b", re.DOTALL)
_IN_HELM = {"inputs": "$", "slugify": "slugify 63", "mustToYaml": "toYaml"}


def is_resource_set(resource: Resource) -> bool:
    """Say whether an object is a ResourceSet."""
    return (resource.group, resource.kind) == (OPERATOR_GROUP, "ResourceSet")


class ResourceSets(NamedTuple):
    """Flux Operator as a `Controller`. Each ResourceSet is an app."""

    workspace: Workspace

    def find_roots(self, _entries: Sequence[str], /) -> list[RepoApp]:
        """Return nothing: Flux's own search finds a ResourceSet that no app applies."""
        return []

    def find_children(self, parent: RepoApp, resource: Resource) -> list[RepoApp] | None:
        """Return the app of a ResourceSet."""
        if not is_resource_set(resource):
            return None
        name = f"{resource.namespace or parent.namespace}/{resource.name} (set)"
        return [RepoApp(self, resource, name, parent.cluster, "default")]

    def list_inputs(self, app: RepoApp, lookup: Lookup) -> frozenset[str]:
        """Return nothing, since a ResourceSet reads no file."""
        return frozenset()

    def read_apply_rules(self, app: RepoApp) -> ApplyRules:
        """Return the rules of the operator, which applies server-side and prunes."""
        is_suspended = app.declaration.annotations.get(_RECONCILE) == "disabled"
        waits = f"the ResourceSet {app.name} is resumed" if is_suspended else ""
        return ApplyRules(server_side=True, waits=waits)

    def build(self, app: RepoApp, lookup: Lookup) -> Build:
        """Fill each template with each set of inputs. Of two namesakes, the first is kept."""
        workspace, cache = self.workspace, self.workspace.checkout.copies.builds
        with app.declaration.checked():
            spec = fields.mapping(app.declaration.data, "spec", ())
            providers = _find_providers(spec, lookup(OPERATOR_GROUP, PROVIDER, app.own_namespace))
            input_sets = _combine_inputs(spec, [app.declaration, *providers], app.own_namespace)
            # While its providers give no inputs, the operator removes all of the set's objects.
            input_sets = input_sets or ([] if spec.get("inputsFrom") else [{}])
            jobs = [([text], inputs) for text in _list_templates(spec) for inputs in input_sets]
            try:
                filled = execute(jobs, strict=True, timeout=workspace.timeout, cache=cache)
            except GoTemplateError as error:
                # The message must not quote the template, which may hold a Secret.
                if providers and ".id is absent" in error.cause:
                    reason = "it uses the id of a Static provider, which only the cluster knows"
                    raise unavailable(f"{reason}; use another input") from None
                message = f"a template fails: {error.cause}"
                raise app.declaration.error("render-failed", message) from None
            text = Text(f"<{app.name}>", "\n---\n".join(text for (text,) in filled))
            first: dict[tuple[str, ...], Resource] = {}
            for resource in workspace.read(text):
                if resource.annotations.get(_RECONCILE) != "disabled":
                    first.setdefault((resource.group, *resource.ref[1:]), resource)
            known = [r for r in first.values() if _FILLED_IN.isdisjoint(r.annotations)]
            resources = add_common_metadata(known, spec)
        locations = {resource: refuse_stamps(resource, _NO_LOCATION) for resource in resources}
        return Build(resources, locator=KnownLocations(locations))


def _find_providers(spec: Data, in_namespace: Sequence[Resource]) -> list[Resource]:
    """Return the providers that `inputsFrom` names. Raise `Unavailable` unless all are Static."""
    providers: dict[str, Resource] = {}
    for at, reference in fields.mappings(spec, "inputsFrom", _SPEC):
        name, selector = fields.text(reference, "name", at), read_selector(reference, at)
        found = {
            provider.name: provider
            for provider in in_namespace
            if name in ("", provider.name)
            and selects(selector, fields.mapping(provider.metadata, "labels", ()))
        }
        if not found:
            raise unavailable(f"its {PROVIDER} {name or 'by labels'} is not in Git; commit it")
        providers |= found
    for name, provider in providers.items():
        if (kind := value_at(provider.data, ("spec", "type"))) != "Static":
            cure = "check its workloads by hand, and list it under repo.reviewed"
            raise unavailable(f"its inputs come from the {kind} provider {name}; {cure}")
    return [providers[name] for name in sorted(providers)]


def _combine_inputs(spec: Data, providers: list[Resource], namespace: str) -> list[Data]:
    """Return the sets of inputs. The first of `providers` is the ResourceSet itself."""
    groups = [[inputs for _, inputs in fields.mappings(spec, "inputs", _SPEC)]]
    for provider in providers[1:]:
        with provider.checked():
            groups.append([fields.mapping(provider.data["spec"], "defaultValues", _SPEC)])
    by_name = []
    for provider, group in zip(providers, groups, strict=True):
        identity = {"apiVersion": provider.api_version, "kind": provider.kind}
        identity |= {"name": provider.name, "namespace": namespace}
        key = "_".join(re.findall("[a-z0-9]+", provider.name.lower()))
        by_name.append((key, [as_json(inputs) | {"provider": identity} for inputs in group]))
    strategy = fields.mapping(spec, "inputStrategy", _SPEC)
    if strategy.get("name") != "Permute":
        return [inputs for _, group in by_name for inputs in group]
    if not fields.flag(strategy, "includeEmptyProviders", (*_SPEC, "inputStrategy")):
        by_name = [(key, group) for key, group in by_name if group]
    if math.prod(len(group) for _, group in by_name) > _MOST_PERMUTATIONS:
        raise FieldError(
            (*_SPEC, "inputs"),
            f"gives more than {_MOST_PERMUTATIONS} combinations of inputs; list fewer inputs",
        )
    choices = ([(key, *pair) for pair in enumerate(group)] for key, group in by_name)
    return [
        {key: inputs for key, _, inputs in chosen}
        | {"id": str(zlib.adler32("/".join(f"{key}={i}" for key, i, _ in chosen).encode()))}
        for chosen in itertools.product(*choices)
        if chosen
    ]


class _Dumper(yaml.SafeDumper):
    """Writes YAML in the styles that Go chooses. They decide the type of a filled-in value."""

    def represent_str(self, data: str) -> yaml.ScalarNode:
        style = "|" if "\n" in data else None
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


_Dumper.add_representer(str, _Dumper.represent_str)


def _list_templates(spec: Data) -> Iterator[str]:
    for at, step in [(_SPEC, spec), *fields.mappings(spec, "steps", _SPEC)]:
        for _, resource in fields.mappings(step, "resources", at):
            text = yaml.dump(as_json(resource), Dumper=_Dumper, width=math.inf, allow_unicode=True)
            yield change_delimiters(text)
        if text := fields.text(step, "resourcesTemplate", at):
            yield change_delimiters(text)


def change_delimiters(template: str) -> str:
    """Turn a template with `<<` and `>>` into a template with Go's usual delimiters.

    >>> change_delimiters('{a: <<- inputs.name | default "inputs" >>}')
    '{{"{"}}a: {{- $.name | default "inputs" }}}'
    """

    def convert(action: Any) -> str:
        if action[0] == "{":
            return '{{"{"}}'
        return "{{" + _FUNCTION.sub(lambda word: _IN_HELM.get(word[0], word[0]), action[1]) + "}}"

    return _ACTION.sub(convert, template)
