"""`jit`: the decorator, and what it remembers of a function's calls."""

import functools
import inspect
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, Generic, ParamSpec, TypeVar

from torch import Tensor
from torch.compiler import is_dynamo_compiling
from torch.utils import _pytree as pytree

from tiga._graphs.graph import Graph
from tiga._host.capturing import capturing
from tiga._jit import inspect as views
from tiga._jit.capture import Capture
from tiga._jit.modes import is_transformed
from tiga._jit.recorder import Recorder, Stage
from tiga._jit.routine import Routine
from tiga._jit.shortcut import Shortcut, key_of
from tiga._kernel.purity import prove_function
from tiga._kernel.variants import remember
from tiga._running.compiled import DataflowNode

_P = ParamSpec("_P")
_R = TypeVar("_R")


class _History:
    def __init__(self) -> None:
        self.last: Sequence[Stage] | None = None
        self.variants: OrderedDict[Hashable, None] = OrderedDict()
        self.hits = self.misses = 0
        self.shortcuts: OrderedDict[Hashable, Shortcut | None] = OrderedDict()
        self.is_unproven = False

    def add(self, stages: Sequence[Stage]) -> None:
        self.last = stages
        variant = tuple(plan for stage in stages for plan in _plans(stage.routine))
        if variant in self.variants:
            self.hits += 1
        else:
            self.misses += 1
            remember(self.variants, variant, None)


def _plans(routine: Routine) -> Iterator[object]:
    yield routine.plan
    for node in routine.nodes:
        for body in node.operation.bodies.values():
            yield from _plans(body)


class Jitted(Generic[_P, _R]):
    """A function whose calls run as one computation graph. `tg.jit` makes one."""

    def __init__(self, function: Callable[_P, _R], history: _History | None = None) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function = function
        self._history = history or _History()
        code = getattr(function, "__code__", None)
        names = code.co_varnames[: code.co_argcount] if code else ()
        self._names = names[inspect.ismethod(function) :]

    def __call__(self, /, *args: _P.args, **kwargs: _P.kwargs) -> _R:
        if is_dynamo_compiling() or capturing() is not None or is_transformed():
            return self._function(*args, **kwargs)  # it is part of what another traces
        history = self._history
        key = None if kwargs or history.is_unproven else key_of(args)
        shortcut = history.shortcuts.get(key)
        if shortcut is not None and shortcut.guards.hold(self._function, {}):
            history.last = [shortcut.stage]
            history.hits += 1
            result: _R = shortcut.run(args)
            return result
        # Guards are taken before the capture and checked after it, since a thread may step in.
        guards = None if key is None else prove_function(self._function)
        history.is_unproven |= key is not None and guards is None
        result, recorder = self._captured(args, kwargs)
        history.add(recorder.stages)
        if guards is not None and guards.hold(self._function, {}):
            remember(history.shortcuts, key, Shortcut.of(guards, recorder, args, result))
        return result

    def _captured(self, args: Any, kwargs: Any) -> tuple[_R, Recorder]:
        named = self._arguments(args, kwargs)
        graphs = [x for _, x in named if isinstance(x, Graph)]
        capture = Capture(frozenset(n for x in graphs for n in (x.num_src, x.num_dst, x.num_edges)))
        for name, x in named:
            if isinstance(x, Tensor):
                capture.recorder.mark(x, name)
        return capture.run(lambda: self._function(*args, **kwargs)), capture.recorder

    def __get__(self, instance: object, owner: type | None = None) -> "Jitted[..., _R]":
        if instance is None or not inspect.isfunction(self._function):
            return self
        return Jitted(self._function.__get__(instance, owner), self._history)

    def __reduce__(self) -> Any:
        """A decorated function goes by its name, as a plain one does."""
        name = getattr(self._function, "__qualname__", "")
        found: object = inspect.getmodule(self._function)
        for part in name.split("."):
            found = getattr(found, part, None)
        return name if found is self else (Jitted, (self._function,))

    def explain(self, *, fused: bool = True) -> str:
        """The last call's steps, in order, with their kernels; unfused, its graph as captured."""
        return views.explain(self._last(), fused)

    def dot(self, *, fused: bool = True) -> str:
        """The last call's graph as Graphviz text: a cluster for each step, control edges dashed."""
        return views.dot(self._last(), fused)

    def dataflow(self, *, fused: bool = True) -> tuple[DataflowNode, ...]:
        """The nodes of the last call's graph, read-only and in the order in which they run."""
        return views.dataflow(self._last(), fused)

    @property
    def cache_info(self) -> dict[str, int]:
        """`misses` counts the calls that needed a new schedule, and `hits` the others."""
        history = self._history
        return {"hits": history.hits, "misses": history.misses, "variants": len(history.variants)}

    def _last(self) -> Sequence[Stage]:
        if self._history.last is None:
            raise ValueError(
                "the function has not been captured yet; call it, outside another captured "
                "function and torch's transforms, and then inspect it"
            )
        return self._history.last

    def _arguments(self, args: Sequence[Any], kwargs: dict[str, Any]) -> list[tuple[str, object]]:
        names = [*self._names, *(f"argument {i}" for i in range(len(self._names), len(args)))]
        return [
            (name, leaf)
            for name, x in (*zip(names, args, strict=False), *kwargs.items())
            for leaf in ((x,) if isinstance(x, Tensor) else pytree.tree_leaves(x))
        ]


def jit(function: Callable[_P, _R]) -> Jitted[_P, _R]:
    """Runs a function of tensors and graphs as one computation graph, fused across kernel calls.

    The Python code runs on stand-ins for the tensors that it computes, on every call unless it
    provably reads only its arguments, so a changed number or flag is never stale. Schedules and
    kernels are kept, whatever the graphs' sizes.
    """
    if not callable(function):
        raise TypeError(f"function is {function!r}; decorate a function, as @tg.jit")
    return Jitted(function)
