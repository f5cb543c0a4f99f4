"""What a kernel remembers between calls: its compiled programs, and when tracing can be skipped."""

from collections import OrderedDict
from dataclasses import dataclass
from typing import TypeVar

from torch.utils._pytree import TreeSpec

from tiga import _core
from tiga._compiled import Compiled
from tiga._trace.call import Recording
from tiga._trace.purity import Guards
from tiga._trace.scope import Refusal

# A kernel that is shared by every layer of a model needs a few dozen. Past this the oldest go, so
# that one whose shapes keep changing does not grow without end.
MAX_VARIANTS = 128

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")


@dataclass(frozen=True, slots=True)
class Shortcut:
    """A trace to repeat while its guards hold. It keeps numbers, but no tensor."""

    guards: Guards
    compiled: Compiled
    # For each input, the keyword and name of a field, or no keyword and a number.
    inputs: list[tuple[str, str] | tuple[None, float]]
    structure: TreeSpec | None


class Variants:
    """Threads share this without a lock, which a fork could leave held.

    Each step on a table is atomic, and two threads that race at worst repeat a little work.
    """

    def __init__(self) -> None:
        self.compiled: OrderedDict[tuple[_core.Program, tuple[str, ...]], Compiled] = OrderedDict()
        # By the key of a call's fields. None marks those calls that must always be traced.
        self.shortcuts: OrderedDict[tuple[object, ...], Shortcut | None] = OrderedDict()
        self.warned: OrderedDict[Refusal, None] = OrderedDict()
        self.hits = 0
        self.misses = 0
        # What the last call ran, on which graph, and what it could not compile.
        self.last: tuple[Compiled | None, _core.Graph, Refusal | None] | None = None

    def find(self, recording: Recording) -> Compiled:
        key = (recording.program, recording.names)
        found = self.compiled.get(key)
        if found is None:
            made = Compiled(*key)
            found = self.compiled.setdefault(key, made)
            if found is made:
                self.misses += 1
                _trim(self.compiled)
                return made
        self.hits += 1
        return found


def remember(table: OrderedDict[_Key, _Value], key: _Key, value: _Value) -> None:
    table[key] = value
    _trim(table)


def _trim(table: OrderedDict[_Key, _Value]) -> None:
    if len(table) > MAX_VARIANTS:
        table.popitem(last=False)
