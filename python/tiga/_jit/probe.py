"""What a torch call returns, shares and writes, found by making it on tensors without data."""

import contextlib
import functools
import logging
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from tiga._jit.call import Form, Returns
from tiga._jit.operation import Kind, Operation
from tiga._jit.symbol import Layout
from tiga._trace.expr import Untraceable

GIVES_NO_TENSOR = "it gives no tensor"
# A sparse matrix times a dense one has the layout that two dense ones would give.
_SPARSE_PRODUCTS = {
    **{name: getattr(torch, name) for name in ("matmul", "mm", "mv")},
    "_sparse_mm": torch.mm,
}
# These update their running statistics, although their schemas do not say so.
_NORMALISERS = ("native_batch_norm", "cudnn_batch_norm", "miopen_batch_norm")


def _storage(tensor: Tensor) -> int:
    return int(tensor.untyped_storage()._cdata)


class _Watch(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.written: set[int] = set()
        self.has_effect = False

    def __torch_dispatch__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        schema = func._schema
        given = dict(zip([x.name for x in schema.arguments], args, strict=False)) | (kwargs or {})
        targets = [x.name for x in schema.arguments if x.alias_info and x.alias_info.is_write]
        if func.overloadpacket.__name__ in _NORMALISERS and given["training"]:
            targets += ["running_mean", "running_var"]
        tensors = tree_leaves([given.get(name) for name in targets])
        self.written.update(_storage(x) for x in tensors if isinstance(x, Tensor))
        self.has_effect |= torch.Tag.nondeterministic_seeded in func.tags
        if func.namespace == "c10d" or given.get("generator") is not None:
            raise Untraceable("it uses a process group or a generator of its own")
        return func(*args, **(kwargs or {}))


def _hollow(layout: Layout, device: torch.device | str) -> Tensor:
    strides = layout.strides or layout.densified().strides or ()
    return torch.empty_strided(layout.shape, strides, dtype=layout.dtype, device=device)


def _shares(outputs: Sequence[Tensor], operands: Sequence[Tensor]) -> dict[int, int]:
    owners = {_storage(x): i for i, x in enumerate(operands)}
    return {k: owners[_storage(x)] for k, x in enumerate(outputs) if _storage(x) in owners}


def _sources(form: Form) -> Sequence[int] | None:
    name = form.name
    return () if name in ("detach", "data") or name.endswith("_like") or "new_" in name else None


def _at_position_zero(index: Callable[..., Any], x: Tensor, key: Any, *value: Any) -> Any:
    """An integer tensor with no axes indexes as a number does, and any number gives one layout."""

    def plain(item: Any) -> Any:
        is_position = isinstance(item, Tensor) and item.dtype in (torch.int32, torch.int64)
        return 0 if is_position and item.dim() == 0 else item

    return index(x, tuple(map(plain, key)) if isinstance(key, tuple) else plain(key), *value)


def view(form: Form, layouts: Sequence[Layout]) -> Operation:
    """For a call that is known to write nothing and to keep its device, as views do.

    The meta device answers those in microseconds, where fake tensors take a second to load.
    """
    operands = [_hollow(layout, "meta") for layout in layouts]
    returns, outputs = Returns.of(form.call(operands), operands)
    found = [Layout.of(x)._replace(device=layouts[0].device) for x in outputs]
    shares = _shares(outputs, operands)
    return Operation.of_call(
        form, Kind.OPAQUE, returns, found, shares=shares, sources=_sources(form)
    )


def opaque(form: Form, layouts: Sequence[Layout]) -> Operation:
    """For any call. It raises if only the data can tell, and for torch's own errors."""
    asked = form
    if any(layout.strides is None for layout in layouts):
        if form.name not in _SPARSE_PRODUCTS or layouts[-1].strides is None:
            raise Untraceable("it takes a sparse tensor")
        asked = form._replace(function=_SPARSE_PRODUCTS[form.name])
    elif form.function in (Tensor.__getitem__, Tensor.__setitem__):
        asked = form._replace(function=functools.partial(_at_position_zero, form.function))
    with _without_data():
        operands = [_hollow(layout, layout.device) for layout in layouts]
        before = [(Layout.of(x), _storage(x)) for x in operands]
        with _Watch() as watch:
            result = asked.call(operands)
    returns, outputs = Returns.of(result, operands)
    writes = tuple([i for i, x in enumerate(operands) if _storage(x) in watch.written])
    if before != [(Layout.of(x), _storage(x)) for x in operands] or (
        not writes and form.name.endswith("_")
    ):
        raise Untraceable("it changes a tensor's shape, memory or place in autograd")
    if not writes and all(kind == "constant" for kind, _ in returns.leaves):
        raise Untraceable(GIVES_NO_TENSOR)
    if any(x.layout is not torch.strided or x.requires_grad for x in outputs):
        raise Untraceable("it makes a sparse tensor, or a leaf for autograd")
    return Operation.of_call(
        form,
        Kind.EFFECT if watch.has_effect else Kind.OPAQUE,
        returns,
        list(map(Layout.of, outputs)),
        shares=_shares(outputs, operands),
        writes=writes,
        sources=_sources(form),
    )


@contextlib.contextmanager
def _without_data() -> Iterator[None]:
    """Tensors made here are fake. Warnings and failures are left for the real call to report."""
    from torch._subclasses import fake_tensor

    log = logging.getLogger(fake_tensor.__name__)
    was_disabled, log.disabled = log.disabled, True
    try:
        with fake_tensor.FakeTensorMode(allow_fallback_kernels=False), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        log.disabled = was_disabled
