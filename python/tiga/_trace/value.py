"""What `edge()` and `node()` hold in the place of tensors, and how a torch call finds its rule."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable
from typing import Any, NoReturn

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from tiga._trace import rules
from tiga._trace.autocast import under_cuda_autocast
from tiga._trace.expr import Expr, Untraceable
from tiga._trace.operands import describe, wrap_dim
from tiga._trace.row_count import RowCount, Size, call_site
from tiga._trace.scope import Scope
from tiga._trace.table import FUNCTIONS, METHODS, Result, Rule

_CPU = torch.device("cpu")
# NumPy's spellings, which torch accepts too.
_KEYWORDS = {"axis": "dim", "keepdims": "keepdim", "x": "input", "a": "input", "self": "input"}


class _Memory:
    """Stands for the memory that views of one tensor would share."""

    writes = 0


class Traced(Tensor):
    """A tensor with a row axis and no data. Operations on it add to the program.

    Writing in place rebinds it, and the values that it was indexed from. Any other view of the
    same memory is then out of date, and refuses to be read.
    """

    _expr: Expr
    _writable = True
    _memory: _Memory | None = None
    _writes_seen = 0
    _indexed_from: tuple[Traced, Any] | None = None

    @staticmethod
    def of(expr: Expr, *, writable: bool = True) -> Traced:
        size = (expr.scope.rows, *expr.shape)
        traced = Tensor._make_wrapper_subclass(Traced, size, dtype=expr.dtype, device=_CPU)
        traced._expr = expr
        if not writable:
            traced._writable = False
        return traced

    @classmethod
    def __torch_function__(
        cls, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        return _call(func, args, kwargs or {})

    @classmethod
    def __torch_dispatch__(  # type: ignore[override]
        cls, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> NoReturn:
        scope = _find_scope((args, tuple((kwargs or {}).values())))
        assert scope is not None
        scope.refuse(str(func), "it is called from TorchScript or C++, which cannot be traced")

    def _read(self, scope: Scope) -> Expr:
        expr = self._expr
        if expr.scope is not scope:
            expr.scope.require_open()
            raise Untraceable("it mixes values of two kernel calls")
        if self._memory is not None and self._memory.writes != self._writes_seen:
            raise Untraceable("it reads a value that was changed in place through another view")
        return expr

    def _write(self, expr: Expr) -> None:
        old = self._expr
        if not self._writable:
            raise Untraceable("it writes to a bound field or an expanded view; clone() that first")
        if old.scope.trace.grad_enabled and not torch.is_grad_enabled():
            raise Untraceable("it writes in place under no_grad")
        if expr.shape != old.shape:
            raise ValueError(
                f"a result of shape {describe(expr)} cannot be written in place to a value of "
                f"shape {describe(old)}; use the operation that returns a new tensor"
            )
        if expr.dtype is not old.dtype and not torch.can_cast(expr.dtype, old.dtype):
            raise TypeError(
                f"a {expr.dtype} result cannot be written in place to a {old.dtype} value; use "
                "the operation that returns a new tensor"
            )
        if self._memory is not None:
            self._memory.writes += 1
        self._rebind(expr.to(old.dtype))

    def _rebind(self, expr: Expr) -> None:
        self._expr = expr
        if self._memory is None:
            return
        self._writes_seen = self._memory.writes
        if self._indexed_from is not None:
            base, index = self._indexed_from
            if base._writes_seen == self._writes_seen - 1:
                base._rebind(rules.indexing.assign(base._expr, index, expr))

    def _share(self, view: Traced) -> None:
        if self._memory is None:
            self._memory, self._writes_seen = _Memory(), 0
        view._memory, view._writes_seen = self._memory, self._writes_seen
        view._writable = view._writable and self._writable

    def __getitem__(self, index: Any) -> Tensor:
        part: Traced = _apply(METHODS["__getitem__"], self._expr.scope, (self, index), {})
        if rules.indexing.gives_view(index):
            part._indexed_from = (self, index)
        else:
            part._memory, part._writable = None, True
        return part

    def __bool__(self) -> NoReturn:
        self._expr.scope.require_open()
        raise TypeError(
            f"a value of shape {describe(self._expr)} has one row for each "
            f"{self._expr.scope.method}, so Python's `if`, `while`, `and` and `or` cannot test "
            "it; use torch.where(condition, a, b)"
        )

    def __len__(self) -> NoReturn:  # noqa: PLE0303
        self._expr.scope.refuse("len()", "it gives the row count as a number; use x.size(0) or -1")

    def __repr__(self) -> str:  # type: ignore[override]
        return f"traced(shape={describe(self._expr)}, dtype={self._expr.dtype})"

    def __format__(self, format_spec: str) -> str:
        return repr(self)

    def size(self, dim: int | None = None) -> Any:
        shape = Size((RowCount(self._expr.scope), *self._expr.shape))
        return shape if dim is None else shape[wrap_dim(dim, len(shape))]

    def dim(self) -> int:
        return len(self._expr.shape) + 1

    def is_floating_point(self) -> bool:
        return self._expr.dtype.is_floating_point

    def is_complex(self) -> bool:
        return False

    ndimension = dim
    shape: Any = property(size)
    ndim: Any = property(dim)
    dtype: Any = property(lambda self: self._expr.dtype)
    data: Any = property(lambda self: self.detach())
    mT: Any = property(lambda self: self.transpose(-2, -1))
    # The wrapper itself is always on the CPU, where making one costs least.
    device: Any = property(lambda self: self._expr.scope.trace.device)
    is_cpu: Any = property(lambda self: self.device.type == "cpu")
    is_cuda: Any = property(lambda self: self.device.type == "cuda")
    layout = torch.strided
    is_sparse = is_nested = False


class SizeWatch(TorchFunctionMode):
    """Catches the calls that have a row count but no traced value, such as `torch.zeros(E, 3)`."""

    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        scope = _find_scope(args) or _find_scope(kwargs.values())
        if scope is None:
            return func(*args, **kwargs)
        scope.count_uses.pop(call_site(sys._getframe(1)), None)
        return _call(func, args, kwargs)


def _find_scope(arguments: Iterable[Any]) -> Scope | None:
    for argument in arguments:
        if type(argument) is Traced:
            return argument._expr.scope
        if type(argument) is RowCount:
            return argument.scope
        if isinstance(argument, slice) and (found := _find_scope([argument.start, argument.stop])):
            return found
        if isinstance(argument, list | tuple) and (found := _find_scope(argument)):
            return found
    return None


def _call(func: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    scope = _find_scope(args) or _find_scope(kwargs.values())
    assert scope is not None
    entry = FUNCTIONS.get(func)
    if entry is not None:
        return _apply(entry, scope, args, kwargs)
    if isinstance(func, torch.ScriptFunction | torch.ScriptMethod):
        scope.refuse(f"TorchScript function {func.name}", "it cannot be traced")
    name = torch.overrides.resolve_name(func) or getattr(func, "__name__", repr(func))
    scope.count(name)
    return scope.refuse(name.removesuffix(".__get__"), "this operation is not compiled")


def _unwrap(argument: Any, scope: Scope) -> Any:
    if type(argument) is Traced:
        return argument._read(scope)
    if type(argument) is list:
        return [_unwrap(item, scope) for item in argument]
    if isinstance(argument, tuple):
        return tuple([_unwrap(item, scope) for item in argument])
    if type(argument) is RowCount and argument.scope is not scope:
        argument.refuse()
    return argument


def _apply(entry: Rule, scope: Scope, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Runs a rule on traced arguments, and gives what torch would."""
    scope.count(entry.name)
    try:
        options, in_place = {}, entry.in_place
        if kwargs:
            options = {_KEYWORDS.get(key, key): value for key, value in kwargs.items()}
            if not args and "input" in options:
                args = (options.pop("input"),)
            in_place |= bool(options.pop("inplace", False))
            if options.pop("out", None) is not None:
                raise Untraceable("out= is not compiled")
            options = {key: _unwrap(value, scope) for key, value in options.items()}
        first = args[0] if args else None
        if type(first) is not Traced and (in_place or not entry.mixed):
            what = "writes to" if in_place else "applies a traced value to"
            raise Untraceable(f"it {what} a tensor that is not traced")

        operands = [_unwrap(argument, scope) for argument in args]
        function = entry.function
        if scope.trace.has_cuda_autocast and not in_place:
            function = under_cuda_autocast(entry)
        try:
            result = function(*operands, **options)
        except TypeError:
            if entry.takes(operands, options):
                raise
            spelled = ", ".join(["..."] + [f"{key}=" for key in options])
            raise Untraceable(f"it is not compiled with the arguments ({spelled})") from None

        if in_place:
            assert isinstance(first, Traced)
            first._write(result)
            return first
        if entry.result is Result.CONVERTED and result is operands[0]:
            return first
        if type(first) is str and len(args) == 2:  # an einsum of one operand may be a view of it
            first = args[1]
        return _wrap(result, entry.result, first)
    except Untraceable as declined:
        scope.refuse(entry.name, str(declined))


def _wrap(result: Any, kind: Result, first: object) -> Any:
    if isinstance(result, tuple):
        return type(result)([_wrap(item, kind, first) for item in result])
    if not isinstance(result, Expr):
        return result
    if result.scope.trace.grad_enabled and not torch.is_grad_enabled():
        result = result.detach()
    traced = Traced.of(result, writable=kind is not Result.OVERLAPPING)
    if (kind is Result.VIEW or kind is Result.OVERLAPPING) and type(first) is Traced:
        first._share(traced)
    return traced


def _method(entry: Rule) -> Callable[..., Any]:
    def method(*args: Any, **kwargs: Any) -> Any:
        return _apply(entry, args[0]._expr.scope, args, kwargs)

    return method


# Methods would reach `__torch_function__` anyway; going straight to the rule is quicker.
for _name, _entry in METHODS.items():
    if _name not in vars(Traced):
        setattr(Traced, _name, _method(_entry))
