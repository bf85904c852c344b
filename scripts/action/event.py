"""What the event that started the workflow asks for."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

from programs import is_ancestor


class Event(NamedTuple):
    name: str
    # The ref to plan from. It is empty for an event that proposes no change, such as a push.
    base: str = ""
    # The payload's `pull_request`, if the event has one.
    pull: Mapping[str, Any] = MappingProxyType({})


def read_event() -> Event:
    """Read the payload. GITHUB_BASE_REF would not do: it is empty for a merge queue or a review."""
    name = os.environ["GITHUB_EVENT_NAME"]
    payload = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())
    if group := payload.get("merge_group"):
        # The group's `base_sha` would leave out the pull requests that are ahead in the queue.
        return Event(name, group["base_ref"].replace("refs/heads/", "refs/remotes/origin/", 1))
    pull = payload.get("pull_request")
    if pull and not pull.get("merged"):
        return Event(name, f"refs/remotes/origin/{pull['base']['ref']}", pull)
    return Event(name)


def lacks_pull_request(event: Event) -> bool:
    """Say whether the checkout is without the pull request, so that a plan would miss its changes.

    On pull_request_target the default checkout is the default branch, which may not be the base.
    """
    if not event.pull or is_ancestor(event.pull["head"]["sha"], "HEAD"):
        return False
    return event.name == "pull_request_target" or is_ancestor("HEAD", event.base)
