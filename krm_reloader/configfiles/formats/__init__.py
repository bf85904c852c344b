"""The formats of config files. Each is a module here with a subclass of `File`.

- ini reads `name = value`, `name: value`, bare flags, repeated names and `!include` lines. A `;`
  starts a comment only at the start of a line. A value cannot span lines. A new value that has its
  own quotes is written as given. A name such as `log-bin` is moved below a `skip-log-bin` that
  would override it. In a new path the first dot ends the section's name, unless the file has
  parameters and no sections. If an ini edit of postgresql.conf would be a syntax error to
  PostgreSQL, the values are written as for the postgresql format.
- postgresql quotes a new value, unless the value is a number, is one word, or has its own quotes.
  The include lines of several templates add up.
- properties writes ASCII, with Unicode escapes. A new name goes before the first `#---`.
- dotenv reads `export`, comments, quotes, and quoted values of several lines.
- yaml and json reject a repeated key, and follow aliases and merge keys. Setting an anchored value
  leaves its aliases with the old value. A scalar that is set loses its tag. A list or mapping keeps
  its tag if it stays a list or mapping.
- toml sets an item of a `[[table]]` key by key, never as a whole, and moves scattered items of a
  `[[table]]` together. A replaced list loses its comments. The limit on pieces in `toml_edits`
  applies only to edits, and counts several tables as the root of the sum of their squares.

A later template replaces all the values of a repeated name. An edit is refused if it could reach
another value: an ini name or section that is spelled in two ways, an ini value that continues on
indented lines, or a property that is set in several `#---` documents.
"""

from importlib import import_module

from krm_reloader.configfiles.formats.base import File

# Each format's class, and the endings of a key that imply it.
FORMATS = {
    "yaml": ("YamlFile", (".yaml", ".yml")),
    "json": ("JsonFile", (".json",)),
    "toml": ("TomlFile", (".toml",)),
    "ini": ("IniFile", (".ini", ".cnf")),
    "properties": ("PropertiesFile", (".properties",)),
    "dotenv": ("DotenvFile", (".env",)),
    "postgresql": ("PostgresqlFile", ("postgresql.conf", "postgresql.auto.conf")),
}


def format_of(key: str) -> str:
    """Return the format that a key's ending implies, or an empty string."""
    return next((name for name, (_, ends) in FORMATS.items() if key.lower().endswith(ends)), "")


def file_type(name: str) -> type[File]:
    """Return the class that reads a format."""
    found: type[File] = getattr(import_module(f"{__name__}.{name}"), FORMATS[name][0])
    return found
