"""What a kernel call means: the user's code, run eagerly on gathered fields."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils import _pytree as pytree
from torch.utils.weak import WeakIdKeyDictionary

from tiga._core import describe_rows, refuse_broadcast
from tiga._kernel.arguments import Call, check_message
from tiga._kernel.geometry_fields import as_given
from tiga._trace.table import FUNCTIONS


def run(call: Call, *, edge_traced: bool, node_traced: bool) -> Any:
    """The call's result. A method that was not traced to its end has not been checked either."""
    src, dst = call.graph.edges()
    watch = _RowWatch("edge", call.graph.num_edges)

    def on_edges(name: str, field: Tensor) -> Tensor:
        return watch.mark(call.graph._listed_offsets() if call.is_offset("edge", name) else field)

    roles = (
        call.fields("src", lambda _, field: watch.mark(field.index_select(0, src))),
        call.fields("dst", lambda _, field: watch.mark(field.index_select(0, dst))),
        call.fields("edge", on_edges),
    )
    with contextlib.nullcontext() if edge_traced else watch:
        returned = call.edge(*as_given(roles), **call.edge_params)
    dealt = [
        [check_message(message, call.graph.num_edges) for message in messages]
        for messages in call.reducers.deal(returned)
    ]
    return run_node(call, call.reducers.eager(dealt, dst, call.graph.num_dst), traced=node_traced)


def run_node(call: Call, results: Sequence[Any], *, traced: bool) -> Any:
    """The call's result, from that of each reducer."""
    if call.node is None:
        return call.reducers.without_node(results)
    watch = _RowWatch("node", call.graph.num_dst)
    fields = call.fields("dst", lambda _, field: watch.mark(field))
    aggregate = pytree.tree_map(watch.mark, call.reducers.aggregate(results))
    with contextlib.nullcontext() if traced else watch:
        of_node = call.node(fields, aggregate, **call.node_params)
    return call.reducers.with_node(results, of_node)


class _RowWatch(TorchFunctionMode):
    """Refuses, in eager code, to broadcast the row axis against a feature axis.

    Only shapes say which results still have the row axis first. Where a feature axis happens to
    have the same extent they cannot, and the result is given the benefit of the doubt.
    """

    def __init__(self, method: str, rows: int) -> None:
        super().__init__()
        self._method = method
        self._rows = rows
        self._marked = WeakIdKeyDictionary()

    def mark(self, tensor: Tensor) -> Tensor:
        self._marked[tensor] = True
        return tensor

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        tensors = _tensors((args, tuple((kwargs or {}).values())))
        marked = sorted((tensor for tensor in tensors if tensor in self._marked), key=Tensor.dim)
        entry = FUNCTIONS.get(func)
        if entry and entry.broadcasts and marked and marked[0].dim() < marked[-1].dim():
            ends = (describe_rows(self._method, marked[end].shape[1:]) for end in (0, -1))
            refuse_broadcast(self._method, *ends)

        result = func(*args, **(kwargs or {}))
        if marked and not any(map(self._confusable, tensors)):
            for output in _tensors((result,)):
                if self._rows > 1 and output.shape[:1] == (self._rows,):
                    self.mark(output)
        return result

    def _confusable(self, tensor: Tensor) -> bool:
        return self._rows in tensor.shape[tensor in self._marked :]


def _tensors(values: tuple[Any, ...] | list[Any]) -> list[Tensor]:
    found = []
    for value in values:
        if isinstance(value, Tensor):
            found.append(value)
        elif isinstance(value, list | tuple):
            found += _tensors(value)
    return found
