"""What a function may open around some of its calls, and close again before a stage would run."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._C import _functorch
from torch.autograd import forward_ad

from tiga._host.untransformed import under_torch_func

_AUTOGRAD: Any = torch._C._autograd
_is_wrapper = _functorch.is_functorch_wrapped_tensor
_NOTHING = contextlib.nullcontext()


def _hooks() -> Any:
    return _AUTOGRAD._top_saved_tensors_default_hooks(True)


class Surroundings:
    """Those of a capture's start, against which the function's own are told."""

    def __init__(self) -> None:
        self._hooks = _hooks()
        self._dual_level = forward_ad._current_level
        self._twins: dict[int, tuple[Tensor, Tensor]] = {}

    def is_transformed(self, operands: Sequence[Tensor]) -> bool:
        """Whether a call is under `torch.func` or a `dual_level` that the function has entered."""
        return (
            under_torch_func()
            or forward_ad._current_level != self._dual_level
            or any(map(_is_wrapper, operands))
        )

    def rewrapped(self, x: Tensor, value_of: Callable[[Tensor], Tensor]) -> Tensor:
        """`torch.func` wraps a symbol unseen. This is the same wrapping of the symbol's value."""
        if not _is_wrapper(x):
            return value_of(x)
        if id(x) not in self._twins:
            inner, level = _functorch.get_unwrapped(x), _functorch.maybe_get_level(x)
            value = self.rewrapped(inner, value_of)
            if value is inner:
                return x
            if _functorch.is_batchedtensor(x):
                twin = _functorch._add_batch_dim(value, _functorch.maybe_get_bdim(x), level)
            else:
                twin = _functorch._wrap_for_grad(value, level)
            self._twins[id(x)] = x, twin
        return self._twins[id(x)][1]

    def first_hooks(self) -> contextlib.AbstractContextManager[None]:
        """Lifts the function's own hooks for saved tensors, which recorded calls do not see.

        If the calls that run at once saw them, a `checkpoint` would take those for all its work.
        """
        return _NOTHING if _hooks() == self._hooks else self._lifting_hooks()

    @contextlib.contextmanager
    def _lifting_hooks(self) -> Iterator[None]:
        lifted = []
        while (top := _hooks()) not in (None, self._hooks):
            lifted.append(top)
            _AUTOGRAD._pop_saved_tensors_default_hooks()
        try:
            yield
        finally:
            for pair in reversed(lifted):
                _AUTOGRAD._push_saved_tensors_default_hooks(*pair)
