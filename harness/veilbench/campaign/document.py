"""A campaign file as plain values that remember their lines."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from veilbench.core.errors import CampaignError
from veilbench.core.text import encoding_of
from veilbench.data.memory import in_memory

MOST_BYTES = 256 << 10
MOST_DEPTH = 20
MOST_VALUES = 100_000
"""The most values in a file, counted with every alias expanded."""

_TEXT_KEYS = ("name", "label", "id", "against")
_NUMBER = re.compile(r"[-+]?(\d+\.\d*|\.\d+|\d+(?=[eE]))([eE][-+]?\d+)?")
_INTEGER = re.compile(r"[-+]?(0|[1-9](_?\d){0,30})")
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}


class Map(dict[str, Any]):
    """A mapping that knows where it, and each of its keys, was written."""

    def __init__(self, place: str) -> None:
        self.place = place
        self.places: dict[str, str] = {}

    def put(self, key: str, value: Any, place: str) -> None:
        self[key], self.places[key] = value, place

    def error(self, key: str, message: str) -> CampaignError:
        return CampaignError(f"{self.places.get(key, self.place)}: {key}: {message}")

    def only(self, keys: Any) -> "Map":
        return self.without(set(self) - set(keys))

    def without(self, keys: Any) -> "Map":
        rest = Map(self.place)
        for key in self:
            if key not in keys:
                rest.put(key, self[key], self.places[key])
        return rest

    def merged(self, other: "Map") -> "Map":
        """A copy in which the keys of `other` replace this one's."""
        both = self.without(())
        for key in other:
            both.put(key, other[key], other.places[key])
        return both

    def section(self, key: str) -> "Map":
        """The mapping under `key`, or an empty one if the key is absent."""
        value = self.get(key)
        if value is not None and not isinstance(value, Map):
            raise self.error(key, f"expected keys and values, as in `{key}: {{KEY: VALUE}}`, not {value!r}")
        return Map(self.places.get(key, self.place)) if value is None else value


class Items(list[Any]):
    """A list that knows where each of its items was written."""

    def __init__(self, values: list[Any], places: list[str]) -> None:
        super().__init__(values)
        self.places = places


def located(value: Any, place: str, depth: int = 0) -> Any:
    """Convert Python dicts and lists to `Map` and `Items`, as if they had been read from a file at `place`."""
    if depth > MOST_DEPTH:
        raise CampaignError(f"{place}: values are nested more than {MOST_DEPTH} deep")
    if isinstance(value, Mapping):
        result = Map(place)
        for key, each in value.items():
            held = in_memory(str(key).rpartition(".")[2], each)
            result.put(str(key), held or located(each, f"{place}[{key!r}]", depth + 1), place)
        return result
    if hasattr(value, "tolist"):
        if getattr(value, "nbytes", 0) > MOST_BYTES * 64 or getattr(value, "ndim", 0) > 2:
            raise CampaignError(f'{place}: give items as {{"arrays": {{"x_train": x, "y_train": y}}}}')
        value = value.tolist()
    if isinstance(value, list | tuple | range):
        places = [f"{place}[{i}]" for i in range(len(value))]
        return Items([located(each, at, depth + 1) for each, at in zip(value, places, strict=True)], places)
    return str(value) if isinstance(value, Path) else value


def _scalar(node: yaml.ScalarNode) -> Any:
    """A scalar's value by the rules of YAML 1.2, where 1e-3 is a number, and `no`, 007 and 1:30 are text."""
    text = node.value
    if node.style or (node.tag.endswith(":str") and node.start_mark.buffer[node.start_mark.pointer] == "!"):  # type: ignore[index]
        return text
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if _NUMBER.fullmatch(text) else _WORDS.get(text.lower(), text)


class _Builder:
    def __init__(self, origin: str, with_lines: bool) -> None:
        self._origin, self._with_lines, self._values = origin, with_lines, 0

    def place(self, mark: Any) -> str:
        return f"{self._origin}, line {mark.line + 1}" if self._with_lines and mark else self._origin

    def build(self, node: yaml.Node, depth: int = 0) -> Any:
        place = self.place(node.start_mark)
        self._values += 1
        if depth > MOST_DEPTH:
            raise CampaignError(f"{place}: values are nested more than {MOST_DEPTH} deep, or an alias holds itself")
        if self._values > MOST_VALUES:
            raise CampaignError(f"{place}: with its aliases expanded, the file has over {MOST_VALUES:,} values")
        if "python/" in node.tag or node.tag.startswith("!"):
            raise CampaignError(f"{place}: the tag {node.tag} is not allowed; put quotes around it if it is text")
        if isinstance(node, yaml.ScalarNode):
            return _scalar(node)
        if isinstance(node, yaml.SequenceNode):
            return Items([self.build(n, depth + 1) for n in node.value], [self.place(n.start_mark) for n in node.value])
        inherited, own = Map(place), Map(place)
        for key_node, value_node in node.value:
            key, at = key_node.value, self.place(key_node.start_mark)
            if not isinstance(key, str):
                raise CampaignError(f"{at}: a key must be a word")
            if key in own:
                raise CampaignError(f"{at}: {key}: this key is repeated (first at {own.places[key]}); keep one")
            value = self.build(value_node, depth + 1)
            if key == "<<":
                for parent in value if isinstance(value, Items) else [value]:
                    if not isinstance(parent, Map):
                        raise CampaignError(f"{at}: `<<` merges only mappings")
                    inherited = parent.merged(inherited)
            else:
                as_text = key in _TEXT_KEYS and isinstance(value, int | float)
                own.put(key, value_node.value if as_text else value, at)
        return inherited.merged(own)


def parse(text: str, origin: str, *, with_lines: bool = True) -> Any:
    """YAML text as `Map`, `Items` and scalars. `origin` names the text in error messages."""
    builder = _Builder(origin, with_lines)
    # Text pasted from a web page has no-break spaces where YAML needs plain ones.
    text = re.sub(r"(?m)^[ \xa0]+|[-:,][ \xa0]+|[ \xa0]+(?=#|\r?$)", lambda match: match[0].replace("\xa0", " "), text)
    text = re.sub(r"(?m)\t[ \t]*(?=\r?$|#)|(?<=[:,])\t+", " ", text)
    try:
        depth = 0
        for event in yaml.parse(text, yaml.SafeLoader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > MOST_DEPTH:
                raise CampaignError(f"{builder.place(event.start_mark)}: values are nested more than {MOST_DEPTH} deep")
        node = yaml.compose(text, yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        problem = "indent with spaces, not tabs" if "'\\t'" in str(error.problem) else error.problem
        opened = f" ({error.context} from line {error.context_mark.line + 1})" if error.context_mark else ""
        raise CampaignError(f"{builder.place(error.problem_mark)}: this is not valid YAML: {problem}{opened}") from None
    except yaml.YAMLError as error:
        raise CampaignError(f"{origin} is not a YAML text file: {str(error).splitlines()[0]}") from None
    return None if node is None else builder.build(node)


def read(path: Path) -> Map:
    try:
        with path.open("rb") as file:
            content = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise CampaignError(f"{path} cannot be read: {error.strerror}") from error
    if len(content) > MOST_BYTES:
        raise CampaignError(f"{path} is over {MOST_BYTES >> 10} KiB, the limit for a campaign file")
    document = parse(content.decode(encoding_of(content, "cp1252"), "replace"), str(path))
    if not isinstance(document, Map):
        raise CampaignError(f"{path}, line 1: a campaign needs the keys `tasks` and `methods`; see `veilbench init`")
    return document
