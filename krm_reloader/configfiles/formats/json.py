"""JSON files: YAML's reader and editor, restricted to JSON's syntax."""

from krm_reloader.configfiles.formats.base import FileError
from krm_reloader.configfiles.formats.yaml import YamlFile
from krm_reloader.yamltext.nodes import Document
from krm_reloader.yamltext.parse_json import parse_json


class JsonFile(YamlFile):
    """One value, without comments.

    >>> JsonFile('{"a": [1]}').tree
    {'a': [1]}
    """

    name = "json"

    def _parse(self) -> list[Document]:
        documents = parse_json(self._source.text)
        if len(documents) > 1:
            line = self._source.line(documents[1].start)
            raise FileError("contains more than one JSON value; keep only one", line)
        if not documents or documents[0].root is None:
            raise FileError("contains no JSON; write at least {}")
        return documents
