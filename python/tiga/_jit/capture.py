"""Sees each torch call and kernel call of a function, and decides when it will run.

A call is recorded if it takes a *traced* tensor: an argument of the function, or what was computed
from one. Others, which make constants and prepare weights, run at once unless that would change
their order with something recorded. In the body of a branch or a loop all are recorded.
"""

import contextlib
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.nn.parameter import is_lazy
from torch.overrides import TorchFunctionMode

from tiga import _core
from tiga._core import UnsupportedError
from tiga._host.capturing import current, paused
from tiga._host.untransformed import graph_break
from tiga._jit import derivative, kernel_call, queries
from tiga._jit.call import Form
from tiga._jit.describe import describe
from tiga._jit.modes import forward_mode, is_in_function
from tiga._jit.operation import Kind, Operation
from tiga._jit.probe import GIVES_NO_TENSOR
from tiga._jit.recorder import BUILDING, Recorder
from tiga._jit.surroundings import Surroundings
from tiga._jit.symbol import Layout, Symbol, here, memory_of
from tiga._running.autograd import Function, Input
from tiga._running.compiled import Compiled
from tiga._trace.value import Traced

_T = TypeVar("_T")
_PLAIN = (Tensor, torch.nn.Parameter, Symbol)


class Capture(TorchFunctionMode):
    def __init__(self, counts: frozenset[int] = frozenset()) -> None:
        """`counts` are the numbers of nodes and edges of the graphs that the function is given."""
        super().__init__()
        self.recorder = Recorder()
        self._counts = counts
        self._calls: dict[Hashable, Operation] = {}
        self._is_direct = False
        self._surroundings = Surroundings()

    def run(self, function: Callable[[], _T]) -> _T:
        """Captures the function, runs what it recorded, and returns its result."""
        token = current.set(self)
        try:
            with forward_mode(True), self:
                result = function()
            return self.recorder.finish(result)
        finally:
            current.reset(token)
            self.recorder.close()

    @contextlib.contextmanager
    def directly(self) -> Iterator[None]:
        """See `tiga._host.capturing.directly`."""
        before, self._is_direct = self._is_direct, True
        try:
            yield
        finally:
            self._is_direct = before

    @graph_break()
    def call(
        self, compiled: Function, graph: _core.AnyGraph, inputs: Sequence[Input]
    ) -> Sequence[Tensor]:
        """Takes the place of a kernel's call."""
        assert isinstance(compiled, Compiled)
        operands = [x for x in inputs if isinstance(x, Tensor)]
        if self._cannot_wait(operands):
            with paused(), self._surroundings.first_hooks():
                values = iter(self._at_once(compiled.title, operands))
                return compiled(
                    graph, [next(values) if isinstance(x, Tensor) else x for x in inputs]
                )
        key = compiled, graph, repr([x for x in inputs if not isinstance(x, Tensor)])
        if key not in self._calls:
            self._calls[key] = kernel_call.describe(compiled, graph, inputs)
        return self.recorder.record(self._calls[key], operands)

    @graph_break()
    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs, recorder = kwargs or {}, self.recorder
        if current.get() is not self or func in queries.OF_NO_TENSOR:
            return func(*args, **kwargs)
        if Traced in types:
            with self:  # its rules compute with the tensors that edge() takes from outside
                return Traced.__torch_function__(func, types, args, kwargs)
        if func in queries.OF_LAYOUT:
            with torch._C.DisableTorchFunctionSubclass() if Symbol in types else _NOTHING:
                return func(*map(recorder.checked, args), **kwargs)
        if func == queries.REQUIRES_GRAD and not self._surroundings.is_transformed(args):
            return recorder.requires_grad(recorder.checked(args[0]))
        with self._surroundings.first_hooks():
            return self._answer(*Form.split(func, args, kwargs))

    def _answer(self, form: Form, given: list[Tensor]) -> Any:
        recorder = self.recorder
        operands = list(map(recorder.checked, given))
        if self._cannot_wait(given):
            result = form.call(self._at_once(form.name, given))
        elif form.function in queries.READS:
            if any(map(recorder.is_traced, operands)):
                queries.refuse_for_user(form)
            result = form.call(recorder.for_reading(operands, form.name))
        else:
            result = self._take(form, operands)
        # An operation in place returns the object that it was given.
        return next(
            (x for x in given if type(x) is Symbol and x._value is result is not None), result
        )

    def _take(self, form: Form, operands: list[Tensor]) -> Any:
        recorder = self.recorder
        tape = recorder.tapes[-1]
        if any(map(is_lazy, operands)):
            return self._interrupt(form, operands, "it initialises a lazy layer on its first call")
        if form.function is torch._unpack_dual:
            return self._interrupt(form, operands, "only the data has a tangent")
        if tape.is_body and form.function in derivative.CALLS:
            found = derivative.record(recorder, form, operands)
            return self._interrupt(form, operands, found) if isinstance(found, str) else found
        if any(type(x) not in _PLAIN for x in operands):
            return self._interrupt(form, operands, "it takes a subclass of Tensor")
        is_constant = not tape.is_body and not any(map(recorder.is_traced, operands))
        touched = [is_constant and memory_of(x) in tape.touched for x in operands]
        if is_constant and not (tape.has_effects or any(touched)):
            return form.call(operands)

        operation = self._operation(form, operands)
        if operation == GIVES_NO_TENSOR and not operands:
            return form.call(operands)
        if isinstance(operation, str):
            return self._interrupt(form, operands, operation)
        is_effect = operation.kind is Kind.EFFECT
        if is_constant and not is_effect and not any(touched[i] for i in operation.writes):
            return form.call(operands)
        if _is_view_of_ids(operation, operands):
            view = form.call(operands)
            return recorder.mark(view, form.name) if recorder.is_traced(operands[0]) else view

        assert operation.returns is not None
        does_work = operation.outputs or operation.writes or is_effect
        outputs = recorder.record(operation, operands) if does_work else []
        if operation.rebinds:
            vars(operands[0]).update(vars(outputs[0]))
        return operation.returns.result(operands, outputs)

    def _operation(self, form: Form, operands: Sequence[Tensor]) -> Operation | str:
        """A write gives a new value only where nothing else could see the old one change."""
        layouts, tape = tuple(map(Layout.of, operands)), self.recorder.tapes[-1]
        found = describe(form, layouts, self._counts)
        if isinstance(found, str) or not found.rebinds:
            return found
        target = operands[0]
        if tape.owns(target) and (torch.is_grad_enabled() or not tape.may_require_grad(target)):
            return found
        return describe(form, layouts, None)

    def _interrupt(self, form: Form, operands: Sequence[Tensor], reason: str) -> Any:
        is_traced = any(map(self.recorder.is_traced, operands))
        values = self.recorder.for_anything(operands, form.name, reason)
        with paused():
            result = form.call(values)
        return self.recorder.mark(result, form.name) if is_traced else result

    def _cannot_wait(self, operands: Sequence[Tensor]) -> bool:
        return self._is_direct or is_in_function() or self._surroundings.is_transformed(operands)

    def _at_once(self, name: str, operands: Sequence[Tensor]) -> list[Tensor]:
        if self._is_direct:
            return self.recorder.for_reading(operands, BUILDING)
        # Autograd has already taken the inputs of the custom Function that this is in.
        if is_in_function() and any(
            type(x) is Symbol and x._tape.may_require_grad(x) for x in operands
        ):
            raise UnsupportedError(
                f"a custom autograd.Function, which calls {name} at {here()}, cannot be captured, "
                "since its backward() would be lost; apply it outside the captured function, or "
                "make it an operator with torch.library.custom_op"
            )
        if self._surroundings.is_transformed(operands):
            self.recorder.for_anything((), name, "it is under torch.func or a dual_level")
            return [self._surroundings.rewrapped(x, self.recorder.checked) for x in operands]
        return self.recorder.for_anything(operands, name, "it is in a custom autograd.Function")


_NOTHING = contextlib.nullcontext()


def _is_view_of_ids(operation: Operation, operands: Sequence[Tensor]) -> bool:
    """A graph or a scatter may be built on `edge_index[0]`, and should not end a stage for it."""
    return (
        len(operands) == 1
        and type(operands[0]) is not Symbol
        and operands[0].dtype in (torch.int32, torch.int64)
        and 0 < len(operation.shares) == len(operation.outputs)
    )
