"""The options of `read` and `convert`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal

import torch

from tiga._host.ids import as_count

FORMATS = ("edges", "mtx", "metis")
_FOR_ANY_FORMAT = ("format", "encoding", "dtype")


@dataclass(frozen=True)
class Options:
    """What is None is found from the file. docs/files.md has their meanings."""

    format: Literal["edges", "mtx", "metis"] | None = None
    encoding: str | None = None
    dtype: torch.dtype | None = None
    delimiter: str | None = None
    decimal: str | None = None
    comment: str | None = None
    header: bool | None = None
    skiprows: int = 0
    columns: Sequence[int | str] | None = None
    names: bool | None = None
    relabel: bool = False
    num_nodes: int | None = None

    @staticmethod
    def checked(given: dict[str, Any]) -> "Options":
        """Refuses an option that does not exist, and a value that it cannot have."""
        for name, value in given.items():
            if name not in _RULES:
                raise TypeError(f"there is no option {name!r}; use one of {', '.join(_RULES)}")
            kind, is_valid, remedy = _RULES[name]
            if value is None:
                continue
            if not isinstance(value, kind):
                raise TypeError(f"{name} is {value!r}; pass {remedy}")
            if not is_valid(value):
                raise ValueError(f"{name} is {value!r}; pass {remedy}")
        return Options(**{name: value for name, value in given.items() if value is not None})

    def require_general(self, path: str, kind: str) -> None:
        """Refuses the options of edge lists for a file of another kind."""
        for field in fields(self):
            if field.name not in _FOR_ANY_FORMAT and getattr(self, field.name) != field.default:
                raise ValueError(f"{field.name} is for edge lists, but {path} is {kind}; omit it")


OPTIONS = tuple(field.name for field in fields(Options))


def as_flags(message: str) -> str:
    """An error's remedy as the command line spells it: `--no-header` for `header=False`."""

    def flag(match: re.Match[str]) -> str:
        name, value = match[1].replace("_", "-"), match[2]
        if value in ("True", "False", ""):
            return f"--no-{name}" if value == "False" else f"--{name}"
        return f"--{name} " + (re.sub(r"[() ']", "", value) if value[0] == "(" else value)

    fault, mark, remedy = message.rpartition("; ")
    pattern = rf"\b({'|'.join(OPTIONS)}|overwrite)=(\(.*?\)|'.*?'|\w*)"
    return fault + mark + re.sub(pattern, flag, remedy)


def _are_columns(columns: Sequence[object]) -> bool:
    named = all(isinstance(one, str) or (type(one) is int and one >= 0) for one in columns)
    return named and len(columns) in (2, 3) and len(set(columns)) == len(columns)


def _is_count(value: Any) -> bool:
    return (as_count("a count", value) or 0) >= 0


def _is_delimiter(text: str) -> bool:
    return len(text) == 1 and text.isascii() and not text.isalnum() and text not in '"\r\n\0'


_FLAG = (bool, lambda _: True, "True or False")
_RULES: dict[str, tuple[Any, Any, str]] = {
    "format": (str, FORMATS.__contains__, "'edges', 'mtx' or 'metis'"),
    "encoding": (str, bool, "a name such as 'cp1252'"),
    "dtype": (torch.dtype, lambda dtype: dtype.is_floating_point, "one such as torch.float32"),
    "delimiter": (str, _is_delimiter, "one character such as ';', or ' ' for any spaces and tabs"),
    "decimal": (str, (".", ",").__contains__, "'.' or ','"),
    "comment": (str, lambda _: True, "the characters that start a comment, or '' for none"),
    "header": _FLAG,
    "skiprows": (int, _is_count, "the number of lines to skip"),
    "columns": (
        (list, tuple),
        _are_columns,
        "(source, destination) or (source, destination, weight), by name or by position from 0",
    ),
    "names": _FLAG,
    "relabel": _FLAG,
    "num_nodes": (int, _is_count, "a count of 0 or more"),
}
