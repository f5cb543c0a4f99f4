"""The dicts of tensors that travel with a graph."""

from collections.abc import Mapping
from typing import Any

import torch


class DataDict(dict[str, torch.Tensor]):
    """A dict that refuses, on assignment, anything but a tensor with the right number of rows."""

    def __init__(
        self,
        label: str,
        rows: int | None,
        unit: str,
        device: torch.device,
        fields: Mapping[str, torch.Tensor],
    ) -> None:
        """`label` names the dict and `unit` what its rows stand for. No `rows` allows any shape."""
        super().__init__()
        self._label, self._rows, self._unit, self._device = label, rows, unit, device
        if not isinstance(fields, Mapping):
            raise TypeError(f"{label} is a {type(fields).__name__}; pass a dict of tensors")
        self.update(fields)

    def __setitem__(self, name: str, value: torch.Tensor) -> None:
        self._check(name, value)
        super().__setitem__(name, value)

    def update(self, *args: Any, **kwargs: torch.Tensor) -> None:
        """As `dict.update`. If any entry is refused, none is stored."""
        fields = dict(*args, **kwargs)
        for name, value in fields.items():
            self._check(name, value)
        super().update(fields)

    def setdefault(self, name: str, default: Any = None, /) -> torch.Tensor:
        """As `dict.setdefault`."""
        if name not in self:
            self[name] = default
        return self[name]

    def __ior__(self, fields: Any) -> "DataDict":  # type: ignore[override, misc]
        self.update(fields)
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)  # its graph checks it again, on the device that it is loaded to

    def _check(self, name: object, value: object) -> None:
        if not isinstance(name, str):
            raise TypeError(f"{self._label} got the key {name!r}; name fields with strings")
        entry = f"{self._label}[{name!r}]"
        if not isinstance(value, torch.Tensor):
            raise TypeError(f"{entry} is a {type(value).__name__}; convert it with torch.as_tensor")
        if value.device != self._device:
            raise ValueError(
                f"{entry} is on {value.device} but the graph is on {self._device}; use "
                ".to(graph.device)"
            )
        if self._rows is not None and value.shape[:1] != (self._rows,):
            raise ValueError(
                f"{entry} has shape {tuple(value.shape)}, but the graph has {self._rows} "
                f"{self._unit}; give it one row for each"
            )
