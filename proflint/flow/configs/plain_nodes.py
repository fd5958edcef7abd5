"""JSON and TOML. The standard library gives the values, but no positions, so the keys are then found in the text."""

import json
import re
import sys
from collections.abc import Iterator

from proflint.flow.configs.nodes import Node, Opaque, require_within_limits, too_deep
from proflint.flow.domain.site import Site
from proflint.source.decoding import SourceError
from proflint.source.document import Document

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

_Place = tuple[tuple[str, ...], tuple[int, int]]
_QUOTED = r'"(?:\\.|[^"\\\n])*"'
_JSON_TOKEN = re.compile(rf"(?P<key>{_QUOTED})\s*:[ \t]*(?:{_QUOTED}|[-+.\w]+)?|{_QUOTED}|(?P<open>{{)|(?P<close>}})")
_TOML_NAME = rf"""(?:[\w-]+|{_QUOTED}|'[^'\n]*')"""
_TOML_KEY = rf"{_TOML_NAME}(?:[ \t]*\.[ \t]*{_TOML_NAME})*"
_TOML_TOKEN = re.compile(
    rf"""^[ \t]*(?P<whole>\[+[ \t]*(?P<table>{_TOML_KEY})[ \t]*\]+(?=[ \t]*(?:#|\r?$))"""
    rf"""|(?P<key>{_TOML_KEY})[ \t]*=(?:[ \t]*[-+.\w]+)?)"""
    rf"""|\"\"\"(?s:\\.|.)*?\"\"\"|'''(?s:.)*?'''|{_QUOTED}|'[^'\n]*'|#.*""",
    re.MULTILINE,
)


def parse(document: Document, is_json: bool) -> Node:
    name = "JSON" if is_json else "TOML"
    try:
        data = json.loads(document.text) if is_json else tomllib.loads(document.text)
    except RecursionError:
        raise too_deep() from None
    except ValueError as error:
        line = re.search(r"line (\d+)", str(error))
        raise SourceError(f"invalid {name}: {error}", f"mend the {name}", int(line[1]) if line else 1) from error
    _require_small(data)
    places = dict(_json_keys(document.text) if is_json else _toml_keys(document.text))

    def node(value: object, path: tuple[str, ...], outer: Site) -> Node:
        site = Site(document, *places[path]) if path in places else outer
        if isinstance(value, dict):
            return Node({key: node(each, (*path, key), site) for key, each in value.items()}, site)
        if isinstance(value, list):
            return Node([node(each, (*path, "[]"), site) for each in value], site)
        return Node(value if value is None or isinstance(value, (str, int, float)) else Opaque("it is a date"), site)

    return node(data, (), Site(document, 0, 0))


def _require_small(data: object) -> None:
    pending = [(data, 0)]
    for value, depth in pending:
        require_within_limits(len(pending), depth)
        children = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
        pending += ((child, depth + 1) for child in children)


def _json_keys(text: str) -> Iterator[_Place]:
    path: list[str] = []
    for token in _JSON_TOKEN.finditer(text):
        if token["open"]:
            path.append("")
        elif token["close"]:
            path.pop()
        elif token["key"]:
            path[-1] = json.loads(token["key"])
            yield tuple(path), token.span()


def _toml_keys(text: str) -> Iterator[_Place]:
    table: tuple[str, ...] = ()
    for token in _TOML_TOKEN.finditer(text):
        if token["whole"]:
            names = tuple(each.strip("\"'") for each in re.findall(_TOML_NAME, token["table"] or token["key"]))
            table = names if token["table"] else table
            yield table if token["table"] else (*table, *names), token.span("whole")
