"""What a kernel remembers between calls: its compiled programs, and when tracing can be skipped."""

from collections import OrderedDict
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, TypeVar

from torch.utils._pytree import TreeSpec

from tiga import _core
from tiga._kernel.purity import Guards
from tiga._kernel.record import Recording
from tiga._running.compiled import Compiled
from tiga._trace.autocast import type_settings
from tiga._trace.scope import Refusal

# A kernel that is shared by every layer of a model needs a few dozen. Past this the oldest go, so
# that one whose shapes keep changing does not grow without end.
MAX_VARIANTS = 128

_KEYWORDS = ("src", "dst", "edge", "ndata")
_traits = attrgetter("__class__", "dtype", "shape", "device", "layout")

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


class Repeat:
    """Recognises the call of a time loop: the same graph, and fields just like the last ones.

    Those were valid, so these need no more checks. That is much of a call on a small graph.
    """

    __slots__ = ("_fields", "_kinds", "_settings", "_template", "last", "shortcut", "topology")

    def __init__(
        self, shortcut: Shortcut, topology: _core.AnyGraph, roles: tuple[Any, ...]
    ) -> None:
        self.shortcut = shortcut
        self.topology = topology
        self.last = (shortcut.compiled, topology, None)
        self._settings = type_settings()
        self._kinds = tuple(map(type, roles))
        # The inputs, and one more place for the fields that are not among them.
        self._template: list[Any] = [what for _, what in shortcut.inputs] + [None]
        places = {source: place for place, source in enumerate(shortcut.inputs)}
        self._fields = [
            (role, name, _traits(tensor), places.get((_KEYWORDS[role], name), -1))
            for role, fields in enumerate(roles)
            for name, tensor in (fields or {}).items()
        ]

    def inputs(self, src: Any, dst: Any, edge: Any, ndata: Any) -> list[Any] | None:
        """The program's inputs, unless this call differs."""
        if (type(src), type(dst), type(edge), type(ndata)) != self._kinds:
            return None
        roles, inputs = (src, dst, edge, ndata), self._template.copy()
        try:
            for role, name, traits, place in self._fields:
                inputs[place] = tensor = roles[role][name]
                if _traits(tensor) != traits:
                    return None
        except (KeyError, AttributeError):
            return None
        bound = len(src or ()) + len(dst or ()) + len(edge or ()) + len(ndata or ())
        if bound != len(self._fields) or type_settings() != self._settings:
            return None
        del inputs[-1]
        return inputs


class Variants:
    """Threads share this without a lock, which a fork could leave held.

    Each step on a table is atomic, and two threads that race at worst repeat a little work.
    """

    def __init__(self) -> None:
        self.compiled: OrderedDict[tuple[object, ...], Compiled] = OrderedDict()
        # By the key of a call's fields. None marks those calls that must always be traced.
        self.shortcuts: OrderedDict[tuple[object, ...], Shortcut | None] = OrderedDict()
        self.repeat: Repeat | None = None
        self.warned: OrderedDict[Refusal, None] = OrderedDict()
        self.hits = 0
        self.misses = 0
        # What the last call ran, on which graph, and what it could not compile.
        self.last: tuple[Compiled | None, _core.AnyGraph, Refusal | None] | None = None

    def find(self, recording: Recording) -> Compiled:
        key = (recording.program, recording.names, recording.device, recording.full_precision)
        found = self.compiled.get(key)
        if found is None:
            made = (recording.device.compiled or Compiled)(*key)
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
