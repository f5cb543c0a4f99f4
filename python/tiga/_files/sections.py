"""Tensors as the sections of a stored graph, and back."""

import os
from collections.abc import Iterable, Mapping
from typing import NoReturn, TypeAlias

import numpy as np
import numpy.typing as npt
import torch
from torch import Tensor

from tiga import _core

FilePath: TypeAlias = str | os.PathLike[str]
Array: TypeAlias = tuple[_core.Section, npt.NDArray[np.uint8]]

# The names are part of the format.
_DTYPES: dict[str, torch.dtype] = {
    name: getattr(torch, name)
    for kind in (
        ("bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
        ("float8_e4m3fn", "float8_e5m2", "float16", "bfloat16", "float32", "float64"),
        ("complex64", "complex128"),
    )
    for name in kind
}
_DTYPE_NAMES = {dtype: name for name, dtype in _DTYPES.items()}


def as_path(name: str, value: object) -> str:
    """An argument that names a file."""
    if not isinstance(value, str | os.PathLike):
        raise TypeError(f"{name} is a {type(value).__name__}; pass a str or a pathlib.Path")
    path = os.fsdecode(value)
    if "\0" in path:
        raise ValueError(f"{name} is {path!r}, but no path holds a null character; remove it")
    return path


def section_of(group: str, name: str, dtype: torch.dtype, shape: Iterable[int]) -> _core.Section:
    """The description of a tensor in the file."""
    if dtype not in _DTYPE_NAMES:
        raise TypeError(
            f"{group}[{name!r}] has dtype {dtype}, which cannot be stored; convert it to one of "
            + ", ".join(_DTYPES)
        )
    if name.encode(errors="replace").decode() != name:
        raise ValueError(f"{group} has the key {name!r}, which is not valid Unicode; rename it")
    return _core.Section(group, name, _DTYPE_NAMES[dtype], dtype.itemsize, list(shape), True)


def bytes_of(value: Tensor) -> npt.NDArray[np.uint8]:
    """A tensor's values in row-major order, copied only where they do not lie so."""
    value = value.detach().cpu().resolve_conj().resolve_neg()
    if not value.is_contiguous() or value.data_ptr() == 0:  # a lazy tensor of zeros has no memory
        _core.require_memory(value.numel(), value.itemsize, "a dense copy of a field", "shrink it")
        value = value.clone(memory_format=torch.contiguous_format)
    return value.as_strided((value.numel(),), (1,)).view(torch.uint8).numpy()


def arrays_of(groups: Mapping[str, Mapping[str, Tensor]]) -> list[Array]:
    """What the core writes for dicts of tensors."""
    arrays = []
    for group, tensors in groups.items():
        for name, value in tensors.items():
            if value.layout != torch.strided or value.is_nested:
                raise TypeError(
                    f"{group}[{name!r}] is a sparse or nested tensor; store a dense one"
                )
            arrays.append((section_of(group, name, value.dtype, value.shape), bytes_of(value)))
    return arrays


class Sections:
    """The sections of an open file, by group and name."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.file = _core.load(path)
        self._sections = self.file.sections
        self._groups: dict[str, dict[str, int]] = {}
        try:
            for index, section in enumerate(self._sections):
                self._groups.setdefault(section.group, {})[section.name] = index
                section.dtype  # noqa: B018 (decodes it)
        except UnicodeDecodeError:
            self.fail("a section's name is not UTF-8")

    def fail(self, fault: str) -> NoReturn:
        """Reports a file that contradicts the format."""
        raise ValueError(
            f"{self.path} is damaged: {fault}; restore it from a copy, or save the graph again"
        ) from None

    def tensors(self, group: str) -> dict[str, Tensor]:
        """A group's tensors, mapped and not read. Writes to them never reach the file."""
        return {name: self._tensor(index) for name, index in self._groups.get(group, {}).items()}

    def check(self, group: str) -> None:
        """Checks a group against its checksums."""
        for index in self._groups[group].values():
            self.file.check(index, torch.get_num_threads())

    def _tensor(self, index: int) -> Tensor:
        section = self._sections[index]
        title, dtype = f"{section.group}[{section.name!r}]", _DTYPES.get(section.dtype)
        if dtype is None:
            raise ValueError(
                f"{self.path} holds {title} as {section.dtype!r}, which this release cannot read; "
                "upgrade Tiga"
            )
        if dtype.itemsize != section.item_bytes:
            self.fail(f"{title} has elements of {section.item_bytes} bytes, but is {dtype}")
        if 0 in section.shape:
            return torch.empty(section.shape, dtype=dtype, device="cpu")
        flat = torch.frombuffer(self.file.writable(index), dtype=dtype)
        return flat.view(section.shape).detach()
