"""Work on a graph's structure, which `torch.func`, `torch.compile` and `tg.jit` leave alone."""

import functools
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, TypeVar, cast

import torch
from torch import Tensor
from torch._C import _functorch
from torch._compile import _disable_dynamo
from torch._functorch.pyfunctorch import temporarily_clear_interpreter_stack
from torch.compiler import is_dynamo_compiling

from tiga import _core
from tiga._host.capturing import directly

_Function = TypeVar("_Function", bound=Callable[..., Any])
_T = TypeVar("_T")

KEPT = "_kept"
"""What the names of `derived` values begin with, in their owner's `__dict__`."""

under_torch_func = torch._C._are_functorch_transforms_active


def untransformed(function: _Function) -> _Function:
    """For a function of ids. Under `torch.func` even the tensors that it makes have no address."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if not under_torch_func():
            with directly():
                return function(*args, **kwargs)
        with temporarily_clear_interpreter_stack():
            return function(*map(_unwrapped, args), **kwargs)

    return cast("_Function", call)


def _unwrapped(x: object) -> object:
    while isinstance(x, Tensor) and _functorch.is_functorch_wrapped_tensor(x):
        if not _functorch.is_gradtrackingtensor(x):
            raise _core.UnsupportedError(
                "an index or a graph's ids are mapped by vmap or functionalize, but all samples "
                "must share them; pass in_dims=None for them, give scatter an index with a batch "
                "axis, or join the graphs with tg.batch"
            )
        x = _functorch.get_unwrapped(x)
    return x


def graph_break(reason: str | None = None) -> Callable[[_Function], _Function]:
    """Hides a function from `torch.compile`, without importing Dynamo, which takes a second.

    `fullgraph=True` gives the reason in its error.
    """

    def hide(function: _Function) -> _Function:
        hidden = _disable_dynamo(function)

        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            if not is_dynamo_compiling():
                return function(*args, **kwargs)
            if reason is not None:
                torch._dynamo.graph_break(reason)
            return hidden(*args, **kwargs)

        return cast("_Function", call)

    return hide


def opaque_property(read: Callable[[Any], Any]) -> Any:
    """One that Dynamo reads and guards as it would stored data, where it would trace a getter."""
    return property(cast(Any, _core.as_builtin_method(read)))


class derived(Generic[_T]):
    """As `cached_property`, but the value is the same whatever transform first asks for it."""

    def __init__(self, build: Callable[[Any], _T]) -> None:
        self._build = untransformed(build)

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = KEPT + name
        setattr(owner, self._name, self)
        setattr(owner, name, opaque_property(operator.attrgetter(self._name)))

    def __get__(self, instance: object, owner: type | None = None) -> _T:
        if instance is None and not TYPE_CHECKING:
            return self
        with torch.inference_mode(False):  # or else a later call could not train with it
            value = vars(instance)[self._name] = self._build(instance)
        return value
