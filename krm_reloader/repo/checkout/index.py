"""The rows of `git ls-files -z --stage -v`, kept as one text.

A row is `TAG MODE BLOB STAGE\\tPATH`, and has a NUL before it. Cutting every row into its fields
would be a large part of a run in a repository that has many unrelated files.
"""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

# Starts the row of a regular file. With a tag other than H, Git does not look at the file.
_REGULAR = "\0H 100"
# A blob whose id starts with 00 starts a group, so an edit changes only the edited file's group.
_GROUP_START = f"{_REGULAR}644 00"


class Index(NamedTuple):
    """Some rows of Git's index."""

    rows: str = ""

    def list_paths(self) -> list[str]:
        """List the path of each row."""
        return re.findall("\t([^\0]*)", self.rows)

    def list_blobs(self, suffixes: tuple[str, ...] = ("",)) -> dict[str, str]:
        """Return the id of the blob of each path that has one of the suffixes."""
        rows = (row.partition("\t") for row in self.rows.split("\0") if row.endswith(suffixes))
        return {path: head.split()[2] for head, _, path in rows if path}

    def list_special(self) -> dict[str, str]:
        """Return the mode of each path that is not a regular file which Git looks at."""
        found = re.findall(f"\0(?!{_REGULAR[1:]}). ([^ ]*)[^\t]*\t([^\0]*)", self.rows)
        return {path: mode for mode, path in found}

    def cut_groups(self) -> Iterator["Index"]:
        """Cut the rows into groups, most of which stay the same from one commit to the next."""
        starts = (match.start() for match in re.finditer(_GROUP_START, self.rows))
        return (Index(self.rows[a:b]) for a, b in pairwise([0, *starts, len(self.rows)]))

    def move_to(self, prefix: str) -> "Index":
        """Return the rows with a prefix before each path."""
        if not prefix:
            return self
        return Index(re.sub("\0[^\t]*\t", lambda head: head[0] + prefix, self.rows))
