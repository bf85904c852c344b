"""Build an app so that no output can hold text that came from a Secret.

An app that gets such text, in its declaration or from an object that the declaration names, is
built twice: with the text, and with harmless stand-ins. What both builds give is harmless. Every
other scalar becomes a `SecretText`, and every other message is withheld.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from krm_reloader.manifests.resource import Resource
from krm_reloader.regex import regex
from krm_reloader.repo.apps.model import Build, Controller, Lookup, RepoApp
from krm_reloader.results import ReloaderError, Result
from krm_reloader.yamltext.nodes import strings_in, value_at, with_value
from krm_reloader.yamltext.secret_text import HIDDEN, StandIn, conceal, has_secret, reveal, withhold

# These fields of a spec choose what is built, so the second build needs their real text too.
_CHOOSING_FIELDS = (
    *((name,) for name in ("path", "components", "sourceRef", "chart", "chartRef", "valuesFrom")),
    ("postBuild", "substituteFrom"),
    *(("source", name) for name in ("repoURL", "path", "chart", "targetRevision")),
)
_EXPRESSION = regex(r"\$\{#?(\w+)(?:[^{}]|\{[^{}]*\})*\}")
# Any other text of the second build, such as a chart's default, would mislead in a report.
_HAS_STAND_IN = regex(r"(?i)\$\{|from-secret")
_ENCRYPTED = StandIn("ENC[withheld]")
_WITHHELD = (
    "a message about this app is hidden, because the message may contain text from a Secret; to "
    "read it, build the app yourself with flux, kustomize or helm"
)


def build_app(app: RepoApp, lookup: Lookup) -> Build:
    """Build an app, or raise `ReloaderError`."""
    inputs = _Inputs(app, lookup)
    real = _try_build(reveal_app(app), inputs.look_up_real)
    if not inputs.has_secret_text():
        if isinstance(real, ReloaderError):
            raise real
        return real
    shown = _try_build(app._replace(declaration=inputs.declare_harmless()), inputs.look_up_harmless)
    # A message of the second build can quote what chose the files.
    trusted = Build() if inputs.chooses_by_secret else shown
    if isinstance(real, ReloaderError):
        raise _withhold_error(app, real, trusted)
    conceal_objects(real.resources, shown.resources if isinstance(shown, Build) else ())
    trusted = trusted if isinstance(trusted, Build) else Build()
    gap = real.gap
    if gap and gap.reason != (trusted.gap and trusted.gap.reason):
        gap = gap._replace(reason=_WITHHELD)
    originals = {r.place: r for r in (app.declaration, *inputs.named)}
    sources = [originals.get(source.place, source) for source in real.variables.sources]
    return real._replace(
        gap=gap,
        feed=real.feed._replace(
            branch=conceal(real.feed.branch, trusted.feed.branch),
            waits=conceal(real.feed.waits, trusted.feed.waits),
        ),
        results=_withhold_results(app, real.results, trusted.results),
        variables=real.variables._replace(
            sources=sources, doubt=conceal(real.variables.doubt, trusted.variables.doubt)
        ),
        provenance={
            resource: known._replace(
                release=known.release and app.declaration,
                doubt=known.doubt and (_WITHHELD if inputs.chooses_by_secret else known.doubt),
            )
            for resource, known in real.provenance.items()
        },
    )


def find_children(
    controller: Controller, parent: RepoApp, resource: Resource
) -> list[RepoApp] | None:
    """Return the apps that an object declares, with the object's secret text concealed in them."""
    try:
        shown = controller.find_children(parent, resource)
        if shown is None or not has_secret(resource.data):
            return shown
        shown = controller.find_children(parent, resource.with_data(withhold(resource.data))) or []
    except ReloaderError:
        if not has_secret(resource.data):
            raise
        shown = []
    try:
        real = controller.find_children(parent, resource.with_data(reveal(resource.data))) or []
    except ReloaderError as error:
        raise _withhold_error(parent, error, None) from None
    twins = shown if len(shown) == len(real) else [parent] * len(real)
    return [_conceal_child(child, twin) for child, twin in zip(real, twins, strict=True)]


def reveal_app(app: RepoApp) -> RepoApp:
    """Return an app with the real text in its declaration."""
    declaration = _with_data(app.declaration, reveal(app.declaration.data))
    return app._replace(declaration=declaration)


def conceal_objects(real: Sequence[Resource], shown: Sequence[Resource]) -> None:
    """Conceal what the objects of a build do not share with those of a build without the Secret.

    The objects are changed in place, because a build's other fields are keyed by them.
    """
    real_refs = {resource.ref for resource in real}
    by_ref = {resource.ref: resource for resource in shown}
    renamed: dict[str, list[Resource]] = defaultdict(list)
    for resource in reversed(shown):
        if resource.ref not in real_refs:
            # An object whose kind holds a variable can be the twin of any kind.
            renamed["" if _HAS_STAND_IN.search(resource.kind) else resource.kind].append(resource)
    for resource in real:
        twin = by_ref.get(resource.ref)
        if twin is None and (candidates := renamed[resource.kind] or renamed[""]):
            twin = candidates.pop()
        if twin:
            resource.api_version = conceal(resource.api_version, twin.api_version)
            resource.kind = conceal(resource.kind, twin.kind)
        resource.replace_data(conceal(resource.data, twin and twin.data, _HAS_STAND_IN.search))


class _Inputs:
    """An app's declaration and the objects that it names, as each of the two builds gets them."""

    def __init__(self, app: RepoApp, lookup: Lookup) -> None:
        self._declaration, self._lookup = app.declaration, lookup
        self.named: list[Resource] = []
        self.chooses_by_secret = False

    def has_secret_text(self) -> bool:
        """Say whether the first build was given any."""
        return any(
            has_secret(resource.data) or any(_list_plain_values(resource))
            for resource in (self._declaration, *self.named)
        )

    def declare_harmless(self) -> Resource:
        data = withhold(self._declaration.data, _make_plain)
        for route in (("spec", *field) for field in _CHOOSING_FIELDS):
            value = value_at(self._declaration.data, route)
            if has_secret(value):
                data, self.chooses_by_secret = with_value(data, route, reveal(value)), True
        return _with_data(self._declaration, data)

    def look_up_real(self, group: str, kind: str, namespace: str) -> list[Resource]:
        found = self._lookup(group, kind, namespace)
        named = self._select_named(found)
        self.named += named
        return [_with_data(r, reveal(r.data)) if r in named else r for r in found]

    def look_up_harmless(self, group: str, kind: str, namespace: str) -> list[Resource]:
        found = self._lookup(group, kind, namespace)
        named = self._select_named(found)
        return [self._make_harmless(r) if r in named else r for r in found]

    def _select_named(self, resources: Sequence[Resource]) -> list[Resource]:
        names = set(strings_in(self._declaration.data)) if resources else ()
        return [resource for resource in resources if resource.name in names]

    def _make_harmless(self, resource: Resource) -> Resource:
        real = reveal(resource.data)
        if resource.group:
            # This is a source, such as a GitRepository.
            self.chooses_by_secret |= real is not resource.data
            return _with_data(resource, real)
        data = withhold(resource.data, _make_plain)
        for route in _list_plain_values(resource):
            # The build then treats the Secret as it treats a Secret that SOPS has encrypted.
            data = with_value(data, withhold(route, _make_plain), _ENCRYPTED) | {
                "sops": {"mac": _ENCRYPTED}
            }
        return _with_data(resource, with_value(data, ("metadata",), real.get("metadata")))


def _list_plain_values(resource: Resource) -> Iterator[tuple[str, str]]:
    """Yield the route of each value of a Secret that is not encrypted."""
    for field in ("data", "stringData") if resource.kind == "Secret" else ():
        values = resource.data.get(field)
        for key, value in values.items() if isinstance(values, dict) else ():
            if not str(value).startswith("ENC["):
                yield field, key


def _make_plain(text: str) -> str:
    """Reword harmless text so that it fits a name or any place in YAML, and is no variable.

    >>> _make_plain("web:${password//./-}")
    'web:from-secret-password'
    """
    return _EXPRESSION.sub(r"from-secret-\1", text).replace(HIDDEN, "from-secret")


def _try_build(app: RepoApp, lookup: Lookup) -> Build | ReloaderError:
    try:
        return app.controller.build(app, lookup)
    except ReloaderError as error:
        return error


def _with_data(resource: Resource, data: Any) -> Resource:
    return resource if data is resource.data else resource.with_data(data)


def _conceal_child(child: RepoApp, twin: RepoApp) -> RepoApp:
    names = ("name", "cluster", "namespace", "depends_on", "destination")
    concealed = {name: conceal(getattr(child, name), getattr(twin, name)) for name in names}
    data = conceal(child.declaration.data, twin.declaration.data)
    child = child._replace(declaration=child.declaration.with_data(data), **concealed)
    if child.gap and child.gap.reason != (twin.gap and twin.gap.reason):
        child = child._replace(gap=child.gap._replace(reason=_WITHHELD))
    if child.error:
        child = child._replace(error=_withhold_error(child, child.error, twin.error))
    return child


def _withhold_error(app: RepoApp, error: ReloaderError, shown: object) -> ReloaderError:
    """Return an error of the same class, without the results that the harmless build lacks."""
    harmless = shown.results if isinstance(shown, ReloaderError) else ()
    error.results = error.args = tuple(_withhold_results(app, error.results, harmless))
    return error


def _withhold_results(
    app: RepoApp, real: Sequence[Result], harmless: Sequence[Result]
) -> list[Result]:
    results = (
        result
        if result in harmless
        else app.declaration.result(result.severity, result.code, _WITHHELD)
        for result in real
    )
    return list(dict.fromkeys(results))
