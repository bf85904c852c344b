"""The `repo` commands: their options, and what they print."""
