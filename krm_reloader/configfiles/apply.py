"""Take each rule through its steps: render, set, validate, hash."""

from contextlib import closing
from typing import NamedTuple

from krm_reloader.configfiles.checks import restart_warnings, schema_results
from krm_reloader.configfiles.configmaps import ConfigMap, ConfigMaps
from krm_reloader.configfiles.formats.base import FileError
from krm_reloader.configfiles.overrides import overridden
from krm_reloader.configfiles.rendering import TemplateRenderer
from krm_reloader.configfiles.restarts import needing_restart
from krm_reloader.configfiles.rules import FileRule, read_rules
from krm_reloader.configfiles.users import ConfigMapUses
from krm_reloader.configfiles.worker import Worker
from krm_reloader.manifests.resource import Resource
from krm_reloader.results import ReloaderError, Result, suggestion
from krm_reloader.settings.table import Settings
from krm_reloader.stamping.sources.coverage import Parameters, ParameterViews
from krm_reloader.stamping.workloads import Workload


class Applied(NamedTuple):
    """All the objects after the rules ran. `created` pairs each new one with its template."""

    resources: list[Resource]
    rewritten: list[Resource]
    created: list[tuple[Resource, Resource]]
    views: ParameterViews
    results: list[Result]


def apply_rules(
    resources: list[Resource], workloads: list[Workload], settings: Settings
) -> Applied:
    """Run every rule. The error holds the faults of all of them."""
    rules = read_rules(settings)
    config_maps = ConfigMaps(resources, settings)
    uses = ConfigMapUses(workloads, settings, config_maps.all)
    with closing(Worker()) as worker:
        renderer = TemplateRenderer(config_maps, uses, settings, worker)
        run = _RuleRunner(config_maps, renderer, worker)
        for rule in rules:
            try:
                run.apply(rule)
            except ReloaderError as error:
                run.results += error.results
    results = list(dict.fromkeys(run.results))
    if errors := [result for result in results if result.severity == "error"]:
        raise ReloaderError(*errors)
    finished = {old: old.finished() for old in config_maps.all}
    created = [(new, old.beside) for old, new in finished.items() if old.beside]
    existing = {old.resource: new for old, new in finished.items() if not old.beside}
    changed = {old: new for old, new in existing.items() if new is not old}
    return Applied(
        [*(changed.get(old, old) for old in resources), *(new for new, _ in created)],
        list(changed.values()),
        created,
        {(finished[target], key): view for (target, key), view in run.views.items()},
        results,
    )


class _RuleRunner:
    """Applies rules one by one, and collects their results."""

    def __init__(self, config_maps: ConfigMaps, renderer: TemplateRenderer, worker: Worker) -> None:
        self._config_maps = config_maps
        self.results: list[Result] = []
        self.views: dict[tuple[ConfigMap, str], Parameters] = {}
        self._worker = worker
        self._ruled: set[tuple[ConfigMap, str]] = set()
        self._renderer = renderer

    def apply(self, rule: FileRule) -> None:
        name = rule.config_map
        targets = self._config_maps.named(name, rule.namespace)
        if not targets and self._renderer.can_create(rule):
            targets = [self._renderer.create(rule)]
        if not targets:
            what = "and its templates are" if rule.templates else "is"
            message = f"ConfigMap {name} {what} not in the input, so the rule does nothing"
            cure = "check the name and namespace"
            self.results += rule.absent("config-map-missing", f"{message}; {cure}", "configMap")
        if len(targets) > 1:
            message = (
                f"ConfigMap {name} matches {len(targets)} objects, so the rule applies to all of "
                "them; to select one, add a namespace to the rule, or use the ConfigMap's full "
                "name, including kustomize's namePrefix and nameSuffix"
            )
            self.results.append(
                rule.result("warning", "config-map-ambiguous", message, "configMap")
            )
        for target in targets:
            try:
                self._apply_to(rule, target)
            except FileError as error:
                fault = ("config-file-invalid", rule.key, error.message, error.line)
                self.results.append(target.result("error", *fault))

    def _apply_to(self, rule: FileRule, target: ConfigMap) -> None:
        if rule.key and (target, rule.key) in self._ruled:
            message = (
                f"another configFiles rule already covers {rule.key} in {target}; merge the two "
                "rules"
            )
            raise rule.error("config-rule-invalid", message, "key")
        self._ruled.add((target, rule.key))
        if rule.writes and target.is_template:
            message = (
                f"{target} is a template of another configFiles rule, so this rule cannot modify "
                "it; write the result to a different ConfigMap"
            )
            raise rule.error("config-rule-invalid", message)
        if target.resource.is_encrypted:
            self.results.append(_encrypted(rule, target))
            return
        if target.name != rule.config_map or target.gets_suffix:
            # kustomize drops its record of earlier names, and the rule must still find this.
            target.known_as.append(rule.config_map)
        is_built = bool(rule.templates) and self._is_built(rule, target)
        texts = self._renderer.rendered(rule, target) if rule.templates and not is_built else {}
        if key := next(filter(target.is_binary, [*texts, rule.key]), ""):
            message = (
                "is under binaryData, but configFiles rules read only data; move the key to data"
            )
            raise target.resource.error("config-file-invalid", message, ("binaryData", key))
        target.written |= texts
        target.templates += rule.templates
        if rule.format and self._has_key(rule, target):
            self._by_parameter(rule, target, is_built)

    def _is_built(self, rule: FileRule, target: ConfigMap) -> bool:
        """Say whether a build rendered `target` and then dropped its local-config templates."""
        if not target.was_rendered_from(rule.templates):
            return False
        found = self._renderer.templates(rule, target.resource)
        if all(found):
            return False
        pairs = zip(rule.templates, found, strict=True)
        absent = ", ".join(name for name, template in pairs if not template)
        message = (
            f"{target} is not rendered again, because these templates are not in the input: "
            f"{absent}"
        )
        if not target.is_intact:
            cure = (
                "the ConfigMap was edited after it was rendered, so build it again from its "
                "templates"
            )
            self.results += rule.absent("config-output-edited", f"{message}; {cure}", "templates")
        elif any(template and template.resource.is_local for template in found):
            message += "; add the missing templates to the input, or remove them from the rule"
            self.results += rule.absent("config-template-missing", message, "templates")
        else:
            self.results.append(rule.result("info", "", message, "templates"))
        return True

    def _has_key(self, rule: FileRule, target: ConfigMap) -> bool:
        keys = target.texts()
        if rule.key not in keys:
            cure = (
                suggestion(rule.key, keys)
                if keys
                else (
                    'add the key to the ConfigMap, or give the rule a "templates" field to '
                    "generate the key"
                )
            )
            message = f"{target} has no key {rule.key}, so the rule does nothing; {cure}"
            self.results += rule.absent("config-key-missing", message, "key")
        return rule.key in keys

    def _by_parameter(self, rule: FileRule, target: ConfigMap, is_built: bool) -> None:
        subject = f"{rule.key} in {target}"
        if rule.is_postgresql_as_ini:
            message = (
                f"reads {subject} as ini, but PostgreSQL quotes values differently; set format: "
                "postgresql"
            )
            self.results.append(rule.result("warning", "config-format-mismatch", message, "format"))
        before = rule.file_type(target.texts()[rule.key])
        file, origins = overridden(before, rule, subject)
        if is_built:
            if file.text != before.text:
                message = (
                    f"is not applied to {subject}, because an earlier run rendered that file from "
                    "templates that are not in the input; build the ConfigMap again from its "
                    "templates"
                )
                self.results.append(
                    rule.result("warning", "config-set-not-applied", message, "set")
                )
            file, origins = before, {}
        elif rule.writes:
            target.written[rule.key] = file.text
        if "schema" in rule.given:
            self.results += schema_results(rule, target, file, origins, self._worker)
        if rule.by_parameter:
            self.views[target, rule.key] = needing_restart(file, rule)
            self.results += restart_warnings(rule, target, file)


def _encrypted(rule: FileRule, target: ConfigMap) -> Result:
    message = f"{target} is encrypted with SOPS, so "
    if rule.writes:
        message += (
            "an edit would break the SOPS checksum; decrypt the ConfigMap first, or remove the "
            'fields "set" and "templates" from the configFiles rule'
        )
        return rule.result("error", "config-file-invalid", message, "configMap")
    message += (
        "the configFiles rule cannot read it, and every edit restarts the pods that use the "
        "ConfigMap; decrypt the ConfigMap first"
    )
    return rule.result("warning", "config-file-encrypted", message, "configMap")
