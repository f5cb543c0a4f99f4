"""Torch's modes, which an operation must run under although it runs later."""

import contextlib
from collections.abc import Callable, Iterator
from typing import NamedTuple

import torch
from torch.autograd import forward_ad

from tiga._trace.autocast import lowered

_KINDS = ("cpu", "cuda")


class Modes(NamedTuple):
    grad: bool
    inference: bool
    autocast: tuple[torch.dtype | None, ...]
    default_dtype: torch.dtype

    @staticmethod
    def now() -> "Modes":
        casts = tuple(map(lowered, _KINDS)) if torch._C._is_any_autocast_enabled() else (None, None)
        grad, inference = torch.is_grad_enabled(), torch.is_inference_mode_enabled()
        return Modes(grad, inference, casts, torch.get_default_dtype())

    def applied(self, now: "Modes") -> contextlib.AbstractContextManager[object]:
        return contextlib.nullcontext() if self == now else self._in_place_of(now)

    @contextlib.contextmanager
    def _in_place_of(self, now: "Modes") -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            if self.inference != now.inference:
                stack.enter_context(torch.inference_mode(self.inference))
            stack.enter_context(torch.set_grad_enabled(self.grad))
            for kind, dtype, other in zip(_KINDS, self.autocast, now.autocast, strict=True):
                if dtype is not other:
                    stack.enter_context(torch.autocast(kind, dtype, enabled=dtype is not None))
            if self.default_dtype is not now.default_dtype:
                stack.callback(torch.set_default_dtype, now.default_dtype)
                torch.set_default_dtype(self.default_dtype)
            yield


forward_mode: Callable[[bool], contextlib.AbstractContextManager[None]] = (
    forward_ad._set_fwd_grad_enabled
)


def has_tangents() -> bool:
    return forward_ad._current_level >= 0


def is_in_function() -> bool:
    """Autograd turns forward mode off around a custom Function, and nothing else shows it."""
    return not torch._C._is_fwd_grad_enabled() and not torch.is_inference_mode_enabled()


def is_transformed() -> bool:
    """Whether tensors may be those of `torch.func`, or of one of torch's own tracers."""
    keys = torch._C._TorchDispatchModeKey
    tracers = (torch._C._get_dispatch_mode(key) for key in (keys.PROXY, keys.FAKE, keys.FUNCTIONAL))
    return (
        torch._C._are_functorch_transforms_active()
        or torch._C._is_tracing()
        or (torch._C._len_torch_dispatch_stack() > 0 and any(tracers))
    )
