"""Find the references whose config needs no restart."""

import posixpath
import re
from fnmatch import fnmatchcase
from functools import lru_cache

from krm_reloader.kinds.live_config import INIT_SCRIPT, LIVE_RULES, LiveRule
from krm_reloader.manifests.fields import Data
from krm_reloader.manifests.resource import Resource
from krm_reloader.yamltext.nodes import Route

_BY_FIELD = {field: rule for rule in LIVE_RULES for field in rule.fields}
_FOR_ANY_IMAGE = [rule for rule in LIVE_RULES if rule.image == "*"]
_BY_IMAGE = {
    name: [rule for rule in LIVE_RULES if rule.image.partition(":")[0] in (name, "*")]
    for name in {rule.image.partition(":")[0] for rule in LIVE_RULES if rule.image}
}


def rule_for_field(workload: Resource, route: Route) -> LiveRule | None:
    """Return the rule for a reference that a custom resource makes at `route`."""
    return _BY_FIELD.get((workload.group, workload.kind, str(route[1]))) if route[1:] else None


def rule_for_mount(container: Data, mount: Data, *, is_init: bool) -> LiveRule | None:
    """Return the rule for one mount of a container."""
    image, path = container.get("image"), mount.get("mountPath")
    rule = _rule_for(image, path) if isinstance(image, str) and isinstance(path, str) else None
    if rule is None or rule.code == INIT_SCRIPT:
        return rule
    # A mount through subPath never changes, and a plain init container has ended by then.
    has_ended = is_init and container.get("restartPolicy") != "Always"
    if has_ended or mount.get("subPath") or mount.get("subPathExpr"):
        return None
    return rule if rule.paths or _watches(container, str(path)) else None


def _rule_for(image: str, mount_path: str) -> LiveRule | None:
    name, _, tag = image.partition("@")[0].rpartition("/")[2].partition(":")
    for rule in _BY_IMAGE.get(name, _FOR_ANY_IMAGE):
        if _is_for_path(rule.paths, mount_path) and _fits(f"{name}:{tag}", rule.image):
            return rule
    return None


@lru_cache(maxsize=1024)
def _is_for_path(globs: tuple[str, ...], mount_path: str) -> bool:
    return not globs or any(_fits(posixpath.normpath(mount_path), glob) for glob in globs)


def _fits(text: str, glob: str) -> bool:
    """Compiling a glob is slow, so first compare the part before its first star."""
    return text.startswith(glob.partition("*")[0]) and fnmatchcase(text, glob)


def _watches(sidecar: Data, mount_path: str) -> bool:
    """A sidecar may mount more than it watches. If its arguments name paths, only those count."""
    lists = (sidecar.get("command"), sidecar.get("args"))
    words = [str(word) for given in lists if isinstance(given, list) for word in given]
    flags = " ".join(words[1:] if sidecar.get("command") else words)
    paths = [posixpath.normpath(path) for path in re.findall(r"(?:^|[ =,])(/[^ ,]*)", flags)]
    root = posixpath.normpath(mount_path)
    return not paths or any(f"{path}/".startswith(f"{root}/") for path in paths)
