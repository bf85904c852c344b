"""The options that every `repo` command has."""

from typing import NamedTuple

from krm_reloader.processes import DEFAULT_TIMEOUT

# The settings whose defaults differ from those of the other commands.
DEFAULTS = {"edition": "2", "strategy": "annotations"}


class RepoOptions(NamedTuple):
    """Each field is an argument or an option of every `repo` command. `commands` has their help."""

    entries: list[str] | None = None
    apps: list[str] | None = None
    ignored_apps: list[str] | None = None
    checkouts: list[str] | None = None
    allow_remote: bool = False
    allowed_hosts: list[str] | None = None
    timeout: int = DEFAULT_TIMEOUT
    no_cache: bool = False

    def spell(self) -> list[str]:
        """Spell the options, without the entries, for a command that the user is told to run."""
        return [
            *(f"--apps={glob}" for glob in self.apps or ()),
            *(f"--ignore-apps={glob}" for glob in self.ignored_apps or ()),
            *(f"--checkout={given}" for given in self.checkouts or ()),
            *(["--no-cache"] if self.no_cache else []),
            *(["--allow-remote"] if self.allow_remote else []),
            *(f"--allow-host={host}" for host in self.allowed_hosts or ()),
            *([f"--timeout={self.timeout}"] if self.timeout != DEFAULT_TIMEOUT else []),
        ]
