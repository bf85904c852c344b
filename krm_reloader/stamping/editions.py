"""Editions keep a better rule from moving stamps until the user asks for it."""

LATEST = 3
# The edition that `edition-outdated` recommends. A later one would give the warning to runs that
# pass today, and fail those that list it under `deny`.
RECOMMENDED = 2

# The edition of each rule that has no row in another table. docs/editions.md describes them.
RULE_EDITIONS = {
    "null-is-not-empty": 2,
    "binary-keys-under-env-from": 2,
    "optional-source-without-keys": 2,
    "namespace-in-reload-list": 2,
    "wave-opt-in": 2,
    "name-hashed": 3,
    "left-to-chart": 3,
    "ca-bundles": 3,
    "hash-for-each-app": 3,
}


class Edition:
    """A run's edition: which stamping rules are in force, and whether a newer one was skipped."""

    def __init__(self, number: int) -> None:
        self.number = number
        self.has_skipped_rule = False

    def allows(self, rule_edition: int) -> bool:
        """Say whether a rule of that edition is in force. Ask only where the rule would apply."""
        self.has_skipped_rule |= self.number < rule_edition <= RECOMMENDED
        return rule_edition <= self.number

    def has(self, rule: str) -> bool:
        """Say whether one of `RULE_EDITIONS` is in force. Ask only where it would apply."""
        return self.allows(RULE_EDITIONS[rule])
