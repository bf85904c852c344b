"""Step 1: render a rule's templates into its ConfigMap, which is created if need be."""

from krm_reloader.configfiles.configmaps import ConfigMap, ConfigMaps, in_namespace
from krm_reloader.configfiles.formats.base import File, FileError
from krm_reloader.configfiles.rules import FileRule
from krm_reloader.configfiles.users import ConfigMapUse, ConfigMapUses
from krm_reloader.configfiles.worker import Worker
from krm_reloader.manifests.resource import Resource
from krm_reloader.regex import regex
from krm_reloader.results import ReloaderError, suggestion
from krm_reloader.settings.table import Settings
from krm_reloader.stamping.sources.resolving import earlier_names

_NOBODY: list[ConfigMapUse | None] = [None]
_READS_WORKLOAD = regex(r"\b(?:workload|containers)\b")


class TemplateRenderer:
    """Finds a rule's templates, and renders them for the workloads that use the file."""

    def __init__(
        self, config_maps: ConfigMaps, uses: ConfigMapUses, settings: Settings, worker: Worker
    ) -> None:
        self._config_maps = config_maps
        self._uses = uses
        self._settings = settings
        self._worker = worker

    def can_create(self, rule: FileRule) -> bool:
        """Say whether the input has any template of the rule."""
        names, named = rule.templates, self._config_maps.named
        return any(named(name, rule.namespace, local=True) for name in names)

    def create(self, rule: FileRule) -> ConfigMap:
        """Create the rule's ConfigMap in the namespace of the workloads that refer to it."""
        name = rule.config_map
        uses = in_namespace(self._uses.naming(name), rule.namespace, self._settings)
        users = [use.resource for use in uses]
        if len(namespaces := sorted(set(map(self._settings.namespace_of, users)))) > 1:
            cure = "write one rule for each namespace"
            message = f"ConfigMap {name} is used in {' and '.join(namespaces)}; {cure}"
            raise rule.error("config-rule-invalid", message)
        template = self.required(rule, users[0] if users else None)[0].resource
        for resource in (template, *users):
            if set(earlier_names(resource)) - {resource.name}:
                message = (
                    f"ConfigMap {name} is not in the input, and krm-reloader cannot create it, "
                    "because the new ConfigMap's name would lack the prefix or suffix that "
                    f"kustomize added to {resource.ref}; add an empty ConfigMap {name} to the "
                    "kustomization's resources"
                )
                raise rule.error("config-rule-invalid", message, "configMap")
        namespace = rule.namespace or (users or [template])[0].namespace
        if not users and self._settings.namespace and not earlier_names(template):
            namespace = rule.namespace
        return self._config_maps.create(name, namespace, template)

    def templates(self, rule: FileRule, user: Resource | None) -> list[ConfigMap | None]:
        """Return each of the rule's templates as `user` sees it, or None if it is absent."""
        found = []
        for index, name in enumerate(rule.templates):
            near = self._config_maps.seen_from(name, user) if user else []
            near = near or self._config_maps.named(name, rule.namespace, local=True)
            if len(near) > 1:
                cure = "give the rule a namespace, or give the ConfigMaps distinct names"
                message = f"ConfigMap {name} matches {len(near)} objects; {cure}"
                raise rule.error("config-rule-invalid", message, "templates", index)
            found.append(near[0] if near else None)
        return found

    def required(self, rule: FileRule, user: Resource | None) -> list[ConfigMap]:
        """Return the templates. Fail if any is missing, because the file would be wrong."""
        found = self.templates(rule, user)
        for index, template in enumerate(found):
            name = rule.templates[index]
            fault = ""
            if template is None:
                fault = (
                    "is not in the input; add it, with the annotation "
                    'config.kubernetes.io/local-config: "true"'
                )
            elif template.resource is user or template.written:
                fault = (
                    "is modified by a configFiles rule, so it cannot also be a template; put the "
                    "template in a separate ConfigMap"
                )
            elif template.resource.is_encrypted:
                fault = "is encrypted by SOPS; decrypt it first"
            elif rule.key and rule.key not in template.texts():
                keys = template.texts()
                fault = f"has no key {rule.key}; {suggestion(rule.key, keys) if keys else 'add it'}"
            if fault:
                message = f"ConfigMap {name} {fault}"
                raise rule.error("config-template-invalid", message, "templates", index)
        return list(filter(None, found))

    def rendered(self, rule: FileRule, target: ConfigMap) -> dict[str, str]:
        """Return the text of each key that the rule renders."""
        templates = self.required(rule, target.resource)
        for template in templates:
            template.is_template = True
        if rule.key:
            return {rule.key: self._layered(rule, target, templates)}
        last = {key: template for template in templates for key in template.texts()}
        return {key: self._render(rule, target, last[key], key) for key in sorted(last)}

    def _layered(self, rule: FileRule, target: ConfigMap, templates: list[ConfigMap]) -> str:
        file: File | None = None
        for template in templates:
            text = self._render(rule, target, template, rule.key)
            if not rule.format:
                return text
            if file and not text.strip():
                continue
            try:
                layer = rule.file_type(text)
                file = file.overlaid(layer) if file else layer
            except FileError as error:
                raise _error(template, rule.key, error, "once rendered") from None
        return file.text if file else ""

    def _render(self, rule: FileRule, target: ConfigMap, template: ConfigMap, key: str) -> str:
        """Render for each workload that sees the key. All must give the same text."""
        source = template.texts()[key]
        uses = self._users(target, key) if _READS_WORKLOAD.search(source) else []
        texts: dict[str, str] = {}
        for use in uses or _NOBODY:
            context = {"values": rule.given.get("values", {})}
            context |= use.context(self._settings) if use else {}
            user = str(use.resource.ref) if use else ""
            try:
                arguments = (source, context, bool(rule.format))
                text = self._worker.call(
                    "templates.render", *arguments, cure="simplify the template"
                )
            except FileError as error:
                raise _error(template, key, error, f"for {user}" if user else "") from None
            texts.setdefault(text, user)
            if len(texts) > 1:
                one, other = texts.values()
                message = (
                    f"{one} and {other} both use {target}, but the template renders {key} "
                    "differently for each; give each workload its own ConfigMap, or make the "
                    'template read only the "values" field of the configFiles rule'
                )
                raise rule.error("config-rule-invalid", message, "templates")
        return next(iter(texts))

    def _users(self, target: ConfigMap, key: str) -> list[ConfigMapUse]:
        uses = {
            (use.resource, use.target.route): use
            for use in self._uses.naming(target.name, *target.earlier)
            if (use.reference.keys is None or key in use.reference.keys)
            and target in self._config_maps.seen_from(use.reference.name, use.resource)
        }
        return list(uses.values())


def _error(template: ConfigMap, key: str, error: FileError, when: str) -> ReloaderError:
    place = " ".join(filter(None, [f"line {error.line}" if error.line else "the template", when]))
    message = f"{place}: {error.message}"
    return template.resource.error("config-template-invalid", message, ("data", key))
