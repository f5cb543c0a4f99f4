"""The dicts of tensors that travel with a graph."""

from collections.abc import Mapping
from typing import Any, Literal, TypeAlias

import torch

from tiga._graphs.structure import Structure

Fields: TypeAlias = dict[str, torch.Tensor]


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


class WithData(Structure):
    """The part of `Graph` that holds its five dicts."""

    def _bind_data(self, data: Mapping[str, Fields]) -> None:
        self._data: dict[str, Fields] = {}
        for label in ("srcdata", "dstdata", "ndata", "edata", "gdata"):
            self._set_data(label, data.get(label, {}))

    def _set_data(self, label: str, fields: Mapping[str, torch.Tensor]) -> None:
        rows, unit = {
            "srcdata": (self._num_src, "sources"),
            "dstdata": (self._num_dst, "destinations"),
            "ndata": (self._num_dst, "nodes"),
            "edata": (self._num_edges, "edges"),
            "gdata": (None, ""),
        }[label]
        self._data[label] = DataDict(label, rows, unit, self._device.where, fields)

    @property
    def srcdata(self) -> Fields:
        """Tensors with one row for each source."""
        return self._data["srcdata"]

    @srcdata.setter
    def srcdata(self, fields: Mapping[str, torch.Tensor]) -> None:
        self._set_data("srcdata", fields)

    @property
    def dstdata(self) -> Fields:
        """Tensors with one row for each destination."""
        return self._data["dstdata"]

    @dstdata.setter
    def dstdata(self, fields: Mapping[str, torch.Tensor]) -> None:
        self._set_data("dstdata", fields)

    @property
    def ndata(self) -> Fields:
        """Tensors with one row for each node of a square graph."""
        self._require_square()
        return self._data["ndata"]

    @ndata.setter
    def ndata(self, fields: Mapping[str, torch.Tensor]) -> None:
        self._require_square()
        self._set_data("ndata", fields)

    @property
    def edata(self) -> Fields:
        """Tensors with one row for each edge, in edge order."""
        return self._data["edata"]

    @edata.setter
    def edata(self, fields: Mapping[str, torch.Tensor]) -> None:
        self._set_data("edata", fields)

    @property
    def gdata(self) -> Fields:
        """Tensors of any shape about the whole graph, such as a label."""
        return self._data["gdata"]

    @gdata.setter
    def gdata(self, fields: Mapping[str, torch.Tensor]) -> None:
        self._set_data("gdata", fields)

    def fields(self, role: Literal["src", "dst", "edge"]) -> Fields:
        """A new dict of a role's fields, ready to bind in a call.

        Sources and destinations get `ndata` too; on a shared name their own dict wins.
        """
        if role == "edge":
            return dict(self.edata)
        if role not in ("src", "dst"):
            raise ValueError(f"role is {role!r}; pass 'src', 'dst' or 'edge'")
        return self._data["ndata"] | self._data[f"{role}data"]

    def _require_square(self) -> None:
        if self._num_src != self._num_dst:
            raise ValueError(
                f"ndata needs a square graph, but num_src is {self._num_src} and num_dst is "
                f"{self._num_dst}; use srcdata and dstdata"
            )
