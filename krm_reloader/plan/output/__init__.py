"""Print a plan as a table, as Markdown or as JSON."""
