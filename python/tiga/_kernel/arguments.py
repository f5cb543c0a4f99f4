"""The arguments of a kernel call: checked, sorted by role, and handed to `edge()` and `node()`."""

import difflib
import inspect
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from types import CodeType
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling

from tiga import _core
from tiga._graphs.graph import Graph
from tiga._trace.autocast import type_settings
from tiga._trace.value import Traced

if TYPE_CHECKING:
    from tiga._reducers.members import Members

FieldDict: TypeAlias = Mapping[str, Tensor]

_ROLES = ("src", "dst", "edge", "ndata")

GEOMETRIC_FIELDS = ("displacement", "distance", "shift")
"""What `edge` has, unbound, on a graph with geometry."""
HIDDEN = "geometry:"
"""What the names of the fields that hold that geometry begin with."""

_STORES = {"src": ("srcdata", "ndata"), "dst": ("dstdata", "ndata"), "edge": ("edata",)}


class MissingFieldError(AttributeError, ValueError):
    """A wrong argument, of the kind that `hasattr` and `getattr` with a default expect."""


class Fields:
    """One role's fields as attributes. It has none of its own, so every name is the user's."""

    __slots__ = ("__bound", "__dict__", "__label", "__read", "__role", "__stored")

    def __init__(
        self,
        role: str,
        label: str,
        bound: FieldDict,
        read: Callable[[str, Tensor], Tensor],
        stored: Callable[[str], str] = lambda name: "",
    ) -> None:
        """`stored` gives the end of the message for a name that is not bound."""
        self.__stored = stored
        self.__role, self.__label, self.__bound, self.__read = role, label, bound, read

    def __getattr__(self, name: str) -> Tensor:
        if name.startswith("_Fields__"):  # asked of an empty instance, by `copy`
            raise AttributeError(name)
        if name not in self.__bound:
            # Dynamo's `hasattr` catches no subclass, and it cannot trace difflib.
            if is_dynamo_compiling():
                raise AttributeError(f"{self.__role}.{name} is not bound")
            known = list(self)
            is_geometric = self.__role == "edge" and name in GEOMETRIC_FIELDS
            raise MissingFieldError(
                f"{self.__role}.{name} is not bound: {self.__label}= has "
                f"{', '.join(map(repr, known)) or 'no fields'}; "
                f"{suggest(name, known)}pass {self.__label}={{{name!r}: ...}}"
                f"{', or give the graph positions with with_geometry' if is_geometric else ''}"
                f"{self.__stored(name)}"
            )
        value = self.__dict__[name] = self.__read(name, self.__bound[name])
        return value

    def __getitem__(self, name: str) -> Tensor:
        return self.__dict__[name] if name in self.__dict__ else self.__getattr__(name)

    def __contains__(self, name: str) -> bool:
        return name in self.__bound

    def __iter__(self) -> Iterator[str]:
        return iter([name for name in self.__bound if not name.startswith(HIDDEN)])

    def __repr__(self) -> str:
        return f"<{self.__role} fields: {', '.join(self)}>"


def suggest(name: str, known: Collection[str]) -> str:
    by_lowercase = {candidate.lower(): candidate for candidate in known}
    nearest = difflib.get_close_matches(name.lower(), by_lowercase, n=1, cutoff=0.5)
    return f"did you mean {by_lowercase[nearest[0]]!r}? If not, " if nearest else ""


@dataclass(slots=True)
class Call:
    """One call of a kernel, with valid arguments."""

    graph: Graph
    bound: dict[str, FieldDict]  # by keyword: "src", "dst" and "edge", or "ndata" and "edge"
    reducers: "Members"
    edge: Callable[..., Any]
    node: Callable[..., Any] | None
    edge_params: dict[str, Any]
    node_params: dict[str, Any]

    @property
    def shared(self) -> bool:
        """Whether both ends of an edge read the same fields."""
        return "ndata" in self.bound

    def label(self, role: str) -> str:
        """The keyword that binds a role."""
        return role if role in self.bound else "ndata"

    def fields(self, role: str, read: Callable[[str, Tensor], Tensor]) -> Fields:
        label = self.label(role)
        bound = with_offset(self.graph, role, self.bound.get(label, {}))

        def stored(name: str) -> str:
            held = [x for x in _STORES[role] if name in self.graph._data.get(x, ())]
            return f". The graph holds it as graph.{held[0]}[{name!r}]" if held else ""

        return Fields(role, label, bound, read, stored)

    def is_offset(self, role: str, name: str) -> bool:
        """Whether a field is a stencil's own `edge.offset`."""
        return role == "edge" and name == "offset" and name not in self.bound.get(role, ())


def with_offset(graph: Graph, role: str, bound: FieldDict) -> FieldDict:
    """On a stencil, edges have one more field. It has the shape and dtype of a row, but no rows."""
    if role != "edge" or not graph._axes:
        return bound
    return {"offset": torch.empty(0, graph._axes, dtype=torch.int64, device=graph.device), **bound}


def bind(
    graph: Graph,
    src: FieldDict | None,
    dst: FieldDict | None,
    edge: FieldDict | None,
    ndata: FieldDict | None,
) -> tuple[dict[str, FieldDict], tuple[object, ...]]:
    """The checked fields by keyword, and a key for all that a trace can learn of them."""
    if not isinstance(graph, Graph):
        raise TypeError(
            f"graph is a {type(graph).__name__}; pass a tg.Graph, from Graph.from_edge_index say"
        )
    roles: tuple[tuple[str, FieldDict | None, int], ...]
    if ndata is None:
        roles = (
            ("src", src, graph._num_src),
            ("dst", dst, graph._num_dst),
            ("edge", edge, graph._num_edges),
        )
    else:
        _check_ndata(graph, src, dst)
        roles = (("ndata", ndata, graph._num_dst), ("edge", edge, graph._num_edges))

    bound: dict[str, FieldDict] = {}
    device = graph._device.where
    key: list[object] = [graph._device, graph._topology.index_type, graph._axes, type_settings()]
    for label, fields, rows in roles:
        if type(fields) is not dict:
            fields = {} if fields is None else _as_dict(label, fields)  # noqa: PLW2901
        bound[label] = fields
        key.append(None)
        for name, tensor in fields.items():
            if type(tensor) is not Tensor or type(name) is not str:
                _check_kind(label, name, tensor)
                key.append(type(tensor))
            shape = tensor.shape
            if not (
                shape
                and shape[0] == rows
                and tensor.device == device
                and tensor.layout is torch.strided
            ):
                _refuse(label, name, tensor, device, rows)
            key += (name, tensor.dtype, shape[1:] if len(shape) > 1 else ())
    return bound, tuple(key)


def _check_ndata(graph: Graph, src: FieldDict | None, dst: FieldDict | None) -> None:
    if src is not None or dst is not None:
        _core.refuse_ndata_beside("dst" if src is None else "src")
    if graph._num_src != graph._num_dst:
        _core.refuse_ndata_on(graph._num_src, graph._num_dst)


def _as_dict(label: str, fields: object) -> dict[str, Tensor]:
    if not isinstance(fields, Mapping | torch.nn.ParameterDict):
        raise TypeError(
            f"{label} is a {type(fields).__name__}; pass a dict of tensors, as {label}={{'x': x}}"
        )
    return dict(fields.items())


def _check_kind(label: str, name: object, tensor: object) -> None:
    if not isinstance(name, str):
        raise TypeError(f"{label} has the key {name!r}; name each field with a string")
    if type(tensor) is Traced:
        tensor._expr.scope.refuse("a kernel call", "it runs inside another kernel")
    if not isinstance(tensor, Tensor):
        raise TypeError(
            f"{label}[{name!r}] is a {type(tensor).__name__}; pass a tensor (torch.as_tensor makes "
            "one), or pass a number as a keyword of the call"
        )


def _refuse(label: str, name: str, tensor: Tensor, device: torch.device, rows: int) -> NoReturn:
    field = f"{label}[{name!r}]"
    if tensor.layout is not torch.strided:
        raise TypeError(f"{field} has the layout {tensor.layout}; pass it as .to_dense()")
    if tensor.device != device:
        raise ValueError(
            f"{field} is on '{tensor.device}', but the graph is on '{device}'; move it with "
            f".to('{device}'), or the graph with graph.to('{tensor.device}')"
        )
    _core.refuse_field(label, name, tuple(map(int, tensor.shape)), rows)


def check_message(message: object, num_edges: int) -> Tensor:
    if not isinstance(message, Tensor):
        raise TypeError(
            f"edge() returned a {type(message).__name__}; return one tensor with a row for each "
            "edge (torch.full_like makes one from a number, torch.cat from several)"
        )
    if type(message) is not Traced and message.shape[:1] != (num_edges,):
        raise ValueError(
            f"edge() returned shape {tuple(message.shape)}, but the graph has {num_edges} edges; "
            "return one row for each"
        )
    return message


def route(
    params: dict[str, Any], edge: Callable[..., Any], node: Callable[..., Any] | None
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The extra keywords that `edge()` takes, and those that `node()` does."""
    if not params:
        return params, params
    named = _keywords(edge, 3), frozenset() if node is None else _keywords(node, 2)
    for_edge, for_node = (
        {key: value for key, value in params.items() if names is None or key in names}
        for names in named
    )
    for key in params:
        if key not in for_edge and key not in for_node:
            known = ["graph", *_ROLES, *(name for names in named for name in names or ())]
            raise TypeError(
                f"neither edge() nor node() takes the keyword {key!r}; {suggest(key, known)}add it "
                "to the signature of one"
            )
    return for_edge, for_node


def _keywords(method: Callable[..., Any], positional: int) -> frozenset[str] | None:
    """The names that a method takes after its positional arguments, or None for any."""
    function = inspect.unwrap(method.__func__ if inspect.ismethod(method) else method)
    if inspect.isfunction(function):  # a tenth of the time of `inspect.signature`
        return _keywords_of(function.__code__, positional + inspect.ismethod(method))
    parameters = list(inspect.signature(method).parameters.values())
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
        return None
    return frozenset(parameter.name for parameter in parameters[positional:])


def _keywords_of(code: CodeType, positional: int) -> frozenset[str] | None:
    if code.co_flags & inspect.CO_VARKEYWORDS:
        return None
    first = min(positional, code.co_argcount)
    return frozenset(code.co_varnames[first : code.co_argcount + code.co_kwonlyargcount])
