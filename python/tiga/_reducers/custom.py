"""`Reducer`: the module that users subclass to fold a row in a way of their own."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar

from torch import Tensor, nn

from tiga._reducers.base import packed


class Reducer(nn.Module):
    """Folds the messages into each destination, in edge order.

    A row gives `finalize(state)`, where the state starts as `identity()` and becomes
    `combine(state, lift(*messages))` at each edge. A subclass defines `identity(self)` and
    `combine(self, left, right)`, and may define `lift` and `finalize`.

    A state is a value or a tuple of them. `identity()` gives numbers, or tensors with no row axis.
    The other methods are vectorised torch code, as `edge()` is, and numbers reach them as tensors.
    """

    __module__ = "tiga"

    # Promises about `combine`, which leave the compiler free to regroup or reorder a row.
    associative: ClassVar[bool] = False
    commutative: ClassVar[bool] = False

    if TYPE_CHECKING:  # Subclasses choose their own messages and state.
        identity: Callable[..., Any]
        lift: Callable[..., Any]
        combine: Callable[..., Any]
        finalize: Callable[..., Any]
    else:
        identity = combine = None

        def lift(self, *messages):
            """The state of one edge alone."""
            return packed(messages)

        def finalize(self, state):
            """The result of a row."""
            return state

    def __init__(self, *, deterministic: bool = True) -> None:
        super().__init__()

    def forward(self, *messages: Tensor) -> Any:
        """The messages, as `edge()` returns them."""
        return packed(messages)

    def __setattr__(self, name: str, value: Any) -> None:
        refuse_hidden(self, name, value)
        super().__setattr__(name, value)


def refuse_hidden(owner: nn.Module, name: str, value: object) -> None:
    """Module would store a sub-module where the class's attribute hides it, and say nothing."""
    if isinstance(value, nn.Module) and hasattr(type(owner), name):
        raise TypeError(
            f"self.{name} cannot be a module, because {type(owner).__name__}.{name} would hide "
            "it; choose another name"
        )


def check_complete(reducer: Reducer) -> None:
    name = type(reducer).__name__
    if "_modules" not in vars(reducer):
        raise TypeError(f"{name}.__init__ must call super().__init__() first")
    for method, signature in (("identity", "self"), ("combine", "self, left, right")):
        if not callable(found := getattr(reducer, method)):
            raise TypeError(f"{name}.{method} is {found!r}; define {method}({signature})")
