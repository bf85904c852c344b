"""Expand an ApplicationSet into the Applications that its controller would create."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from krm_reloader.manifests import fields
from krm_reloader.manifests.fields import Data, FieldError
from krm_reloader.manifests.reading import Manifest
from krm_reloader.manifests.resource import Resource
from krm_reloader.processes import DEFAULT_TIMEOUT
from krm_reloader.render.cache import BuildCache
from krm_reloader.repo.apps.go_templates import GoTemplateError
from krm_reloader.repo.argocd.apply_rules import FINALIZER
from krm_reloader.repo.argocd.generators import Generators, UnansweredError, read_generator
from krm_reloader.repo.argocd.templating import Syntax
from krm_reloader.repo.checkout.copies import Checkout
from krm_reloader.results import ReloaderError
from krm_reloader.yamltext.nodes import Bare, overlaid, value_at, with_value
from krm_reloader.yamltext.scalars import FALSE_WORDS

_SPEC = ("spec",)
_PATCH = ("spec", "templatePatch")
_PROJECT = ("spec", "project")


class Expansion(NamedTuple):
    """The Applications that the checkout shows, and why there may be more."""

    applications: list[Resource]
    unanswered: list[str]


def expand(
    application_set: Resource,
    checkout: Callable[[str], Checkout],
    clusters: Sequence[Data] | None,
    timeout: float = DEFAULT_TIMEOUT,
    cache: BuildCache | None = None,
) -> Expansion:
    """Run the generators and fill the template. See `Generators` for the arguments."""
    with application_set.checked():
        spec = fields.mapping(application_set.data, "spec", ())
        options = fields.sequence(spec, "goTemplateOptions", _SPEC)
        syntax = Syntax(
            fields.flag(spec, "goTemplate", _SPEC), "missingkey=error" in options, timeout, cache
        )
        try:
            jobs, unanswered = _list_jobs(spec, Generators(syntax, checkout, clusters))
            filled = syntax.fill(jobs)
        except GoTemplateError as error:
            message = f"a Go template fails: {error}"
            raise application_set.error("applicationset-invalid", message) from None
        applications = [_make_application(application_set, *texts) for texts in filled]
    for name, count in Counter(application.name for application in applications).items():
        if count > 1:
            message = (
                f'generates {count} Applications named "{name}"; use a generator parameter in '
                "the name to make it unique"
            )
            route = ("spec", "template", "metadata", "name")
            raise application_set.error("applicationset-invalid", message, route)
    return Expansion(applications, list(dict.fromkeys(unanswered)))


def _list_jobs(spec: Data, generators: Generators) -> tuple[list[tuple[Any, Data]], list[str]]:
    """Pair a template and its patch with each set of parameters."""
    jobs: list[tuple[Any, Data]] = []
    unanswered = []
    patch = fields.text(spec, "templatePatch", _SPEC)
    for route, item in fields.mappings(spec, "generators", _SPEC):
        try:
            name, generator = read_generator(item, route)
            override = _drop_empty(fields.mapping(generator, "template", (*route, name)))
            template = overlaid(fields.mapping(spec, "template", _SPEC), override)
            jobs += [([template, patch], values) for values in generators.parameters(item, route)]
        except UnansweredError as reason:
            unanswered.append(str(reason))
    return jobs, unanswered


def _drop_empty(template: Data) -> Data:
    """A generator's template must spell out required fields, and leaves them empty to inherit."""
    return {
        key: _drop_empty(value) if isinstance(value, dict) else value
        for key, value in template.items()
        if value and not (isinstance(value, Bare) and value in FALSE_WORDS)
    }


def _make_application(application_set: Resource, template: Data, patch_text: str) -> Resource:
    data = template
    if patch := _parse_patch(patch_text):
        data = with_value(_apply_patch(template, patch), _PROJECT, value_at(template, _PROJECT))
    metadata = fields.mapping(data, "metadata", ("spec", "template"))
    preserves = value_at(
        application_set.data, ("spec", "syncPolicy", "preserveResourcesOnDeletion")
    )
    if not metadata.get("finalizers") and str(preserves).lower() != "true":
        metadata = {**metadata, "finalizers": [FINALIZER]}
    data = {
        "apiVersion": application_set.api_version,
        "kind": "Application",
        "metadata": {**metadata, "namespace": application_set.namespace},
        "spec": data.get("spec"),
    }
    place = application_set.place
    if place:
        place = place._replace(route=(*place.route, "spec", "template"))
    return Resource(application_set.api_version, "Application", data, place)


def _parse_patch(text: str) -> Data:
    try:
        documents = Manifest(text, "").documents
    except ReloaderError as error:
        fault = error.results[0]
        message = (
            f"is not valid YAML after its parameters are substituted (line {fault.line} of the "
            f"patch): {fault.message}"
        )
        raise FieldError(_PATCH, message, code="applicationset-invalid") from None
    patch = documents[0].root if documents else {}
    if not isinstance(patch, dict) or not isinstance(patch.get("spec") or {}, dict):
        message = (
            "does not render to a valid Application patch; the result must be a mapping, and its "
            "spec must be a mapping too"
        )
        raise FieldError(_PATCH, message, code="applicationset-invalid")
    return patch


def _apply_patch(base: Any, patch: Any) -> Any:
    """Apply a strategic merge patch. No list in an Application's spec merges by a key."""
    if not isinstance(patch, dict):
        return patch
    directive = patch.get("$patch")
    if directive == "delete":
        return {}
    result = dict(base) if isinstance(base, dict) and directive != "replace" else {}
    for key, value in patch.items():
        if value is None:
            result.pop(key, None)
        elif key != "$patch":
            result[key] = _apply_patch(result.get(key), value)
    return result
