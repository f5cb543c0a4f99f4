"""Whether `tg.jit` is capturing, for the parts of Tiga that must tell it what they do."""

from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar
from typing import TYPE_CHECKING

from torch.compiler import is_dynamo_compiling

if TYPE_CHECKING:
    from tiga._jit.capture import Capture

current: "ContextVar[Capture | None]" = ContextVar("capture", default=None)
capturing = current.get
"""The capture that records this thread's operations, if any does."""


class paused:
    """Calls in this block are not captured."""

    __slots__ = ("_token",)

    def __enter__(self) -> None:
        self._token = current.set(None)

    def __exit__(self, *exception: object) -> None:
        current.reset(self._token)


def directly() -> AbstractContextManager[None]:
    """Calls in this block run at once, on data. They may write only to what they make."""
    capture = None if is_dynamo_compiling() else capturing()
    return nullcontext() if capture is None else capture.directly()
