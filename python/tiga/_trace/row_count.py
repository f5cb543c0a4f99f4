"""`x.size(0)` and `x.shape` of a traced value.

The row count may size another value. As a number it would tie the program to one graph.
"""

import sys
from types import FrameType
from typing import Any, NoReturn

import torch

from tiga._trace.scope import Refusal, Rows


def call_site(frame: FrameType) -> tuple[int, int]:
    return id(frame.f_code), frame.f_lasti


class RowCount(Rows):
    def refuse(self, *_: object) -> NoReturn:
        self.scope.refuse(*self._misuse())

    def _misuse(self) -> tuple[str, str]:
        return f"the {self.scope.method} count", "it is used as a number"

    def __index__(self) -> int:
        """Asked by `range(E)`, but also by torch when it parses `torch.zeros(E, 3)`.

        Only a torch function mode sees that call, and a mode slows every other. So the first use
        stops the trace, which starts again under `SizeWatch`. Each use is then held against the
        code, unless the watch goes on to see a call from the same instruction.
        """
        trace = self.scope.trace
        if not trace.watches_sizes:
            trace.wants_size_watch = True
            self.refuse()
        self.scope.require_open()
        self.scope.count_uses[call_site(sys._getframe(1))] = Refusal.here(*self._misuse())
        return self.scope.rows

    def __eq__(self, other: object) -> bool:
        return (isinstance(other, Rows) and other.scope is self.scope) or self.refuse()

    def __repr__(self) -> str:
        return "E" if self.scope.method == "edge" else "N"

    __hash__ = __int__ = __float__ = __bool__ = __neg__ = __abs__ = __round__ = refuse
    __lt__ = __le__ = __gt__ = __ge__ = __divmod__ = __rdivmod__ = __pow__ = __rpow__ = refuse
    __add__ = __sub__ = __mul__ = __truediv__ = __floordiv__ = __mod__ = refuse
    __radd__ = __rsub__ = __rmul__ = __rtruediv__ = __rfloordiv__ = __rmod__ = refuse


class Size(tuple[Any, ...]):
    """A `torch.Size` that may hold the row count."""

    def __getitem__(self, index: Any) -> Any:
        part = super().__getitem__(index)
        if not isinstance(index, slice):
            return part
        return Size(part) if any(isinstance(extent, Rows) for extent in part) else torch.Size(part)

    def numel(self) -> int:
        return torch.Size(map(int, self)).numel()
