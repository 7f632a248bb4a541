"""Bound what a YAML file stands for. Aliases let a small file repeat a large part without end."""

from typing import Any

import yaml

MAX_DEPTH, MAX_VALUES, MAX_CHARACTERS = 32, 100_000, 4 << 20


class TooLarge(yaml.YAMLError):
    """A document is over a limit once its aliases are written out."""


def check_size(root: yaml.Node) -> None:
    """Raise `TooLarge` before anything is built from `root`, in time that the limits bound."""
    level, values, characters = [root], 0, 0
    for _ in range(MAX_DEPTH + 1):
        below: list[yaml.Node] = []
        for node in level:
            if isinstance(node, yaml.MappingNode):
                below += [part for pair in node.value for part in pair]
            elif isinstance(node, yaml.SequenceNode):
                below += node.value
            else:
                characters += len(node.value)
            if values + len(below) > MAX_VALUES:
                raise TooLarge(f"it holds over {MAX_VALUES} values")
            if characters > MAX_CHARACTERS:
                most = MAX_CHARACTERS >> 20
                raise TooLarge(f"with its aliases written out, it holds over {most} MiB of text")
        values, level = values + len(below), below
    if level:
        raise TooLarge(f"it nests deeper than {MAX_DEPTH} levels")


def load(data: bytes, kind: type[yaml.SafeLoader | yaml.BaseLoader] = yaml.SafeLoader) -> Any:
    """As `yaml.load`, within the limits."""
    loader: Any = kind(data)
    if (root := loader.get_single_node()) is None:
        return None
    check_size(root)
    return loader.construct_document(root)
