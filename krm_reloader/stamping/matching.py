"""Match a target's references, and the names and patterns that it lists, with sources."""

from krm_reloader.manifests.resource import Resource
from krm_reloader.regex import regex
from krm_reloader.stamping.annotation_references import annotation_references
from krm_reloader.stamping.dependencies import Dependency
from krm_reloader.stamping.patterns import is_literal, is_name, matcher
from krm_reloader.stamping.references import Reference
from krm_reloader.stamping.selection import Annotated, Annotation, Choices
from krm_reloader.stamping.sources.catalog import Catalog
from krm_reloader.stamping.sources.resolving import Viewpoint, viewpoint
from krm_reloader.stamping.sources.source import NO_SOURCES, Namesakes
from krm_reloader.stamping.stamps import stamped_names
from krm_reloader.stamping.targets import Target
from krm_reloader.yamltext.secret_text import reveal

_Matched = dict[tuple[str, str], Dependency]

_NAMESPACED = regex(r"[a-z0-9-]+/.")


def match_sources(
    resource: Resource, target: Target, choices: Choices, catalog: Catalog
) -> list[Dependency]:
    """Return a target's dependencies, not yet hashed, sorted by kind and name."""
    matched: _Matched = {}
    view, catalog = viewpoint(resource), catalog.for_pods_of(resource)
    references = list(target.references)
    maps = list(target.pod_annotations(resource))
    if resource.annotations:
        maps.append(Annotated(resource, ("metadata", "annotations"), resource.annotations))
    for annotated in maps:
        references += annotation_references(annotated, catalog.edition)
    for reference in references:
        sources = catalog.find(reference.kind, reference.name, view.moved_to(reference.namespace))
        if len(sources) > 1:
            catalog.warn_of_several(resource, reference, sources)
        _add(matched, reference, sources)
    listings = [(kind, listing) for kind in choices for listing in choices[kind].listings]
    for kind, listing in listings:
        for entry in listing.entries():
            namespace, name = target.namespace, entry
            if _NAMESPACED.match(reveal(entry)) and catalog.edition.has("namespace-in-reload-list"):
                namespace, _, name = entry.partition("/")
            reference = Reference(
                kind, name, listing.route, namespace=namespace, is_annotation=True
            )
            keys = _add_listed(matched, reference, listing, view.moved_to(namespace), catalog)
            for key in keys or _add_unmatched(matched, reference, listing, target):
                matched[key] = matched[key]._replace(is_listed=True)
    return [matched[key] for key in sorted(matched)]


def _add(matched: _Matched, reference: Reference, sources: Namesakes) -> list[tuple[str, str]]:
    """Add a reference under the name of each source that it leads to, or else under its own."""
    keys = []
    for name, named in (sources.by_name() or {reference.name: sources}).items():
        key = (reference.kind, name)
        if known := matched.get(key):
            known.references.append(reference)
            if named is not known.sources:
                matched[key] = known._replace(sources=known.sources.union(named))
        else:
            matched[key] = Dependency(reference.kind, name, [reference], named)
        keys.append(key)
    return keys


def _add_listed(
    matched: _Matched, reference: Reference, listing: Annotation, view: Viewpoint, catalog: Catalog
) -> list[tuple[str, str]]:
    """Add what one entry of a `reload` annotation stands for."""
    kind, entry = reference.kind, reference.name
    matches = None if is_literal(entry) else matcher(entry, listing)
    sources = catalog.listed(kind, entry, matches, view)
    keys = []
    if sources or is_name(entry):
        keys = _add(matched, reference, sources)
    if matches:
        # A pattern also covers a source that the pod refers to and the input lacks.
        missing = (d for d in matched.values() if d.kind == kind and not d.sources)
        keys += [(kind, dependency.name) for dependency in missing if matches(dependency.name)]
    return keys


def _add_unmatched(
    matched: _Matched, reference: Reference, listing: Annotation, target: Target
) -> list[tuple[str, str]]:
    """A pattern may match sources outside the input. Add the stamped names, or else the pattern."""
    kind, pattern = reference.kind, reference.name
    stamped = list(filter(matcher(pattern, listing), stamped_names(target.present(), kind)))
    for name in stamped or [pattern]:
        _add(matched, reference._replace(name=name), NO_SOURCES)
    if not stamped:
        matched[kind, pattern] = matched[kind, pattern]._replace(is_pattern=True)
    return [(kind, name) for name in stamped or [pattern]]
