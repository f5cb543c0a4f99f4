"""Proves, where it can, that tracing a kernel again would give the same program.

The bytecode of `edge()` and `node()`, and of the plain functions that they call, is searched for
every way in which a value can enter from outside. If each is an immutable value or a pure function,
and no instruction has an effect, then the trace holds for as long as those names stay bound to
those values. Whatever is not known to be harmless, a new Python's instruction included, means no
proof, and the kernel is traced on every call.
"""

import builtins
import dis
import functools
import inspect
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any

import torch

from tiga._reducers.base import BuiltinReducer
from tiga._trace.table import FUNCTIONS, METHODS, is_pure

# Checking more guards than this costs about as much as tracing.
_MAX_GUARDS = 500

_ABSENT = object()
_ATOMS = (bool, int, float, str, type(None), type(...), torch.dtype, torch.device)
_PURE_BUILTINS = frozenset(
    getattr(builtins, name)
    for name in (  # noqa: SIM905
        "abs all any bool divmod enumerate float int isinstance len list max min pow range "
        "reversed round slice sum tuple zip NotImplementedError TypeError ValueError"
    ).split()
)
# What may be read from a value that the code computed: a traced one, a list, or `**params`.
_HARMLESS_ATTRIBUTES = frozenset(
    "T append data device dim dtype extend get indices is_floating_point mT ndim shape size "  # noqa: SIM905
    "values".split()
)
# Instructions that touch only the stack, local variables, and objects reached through those.
_LOCAL_INSTRUCTIONS = tuple(
    "BINARY_ BUILD_ CALL COMPARE_OP CONTAINS_OP CONVERT_VALUE COPY DICT_ DUP_TOP END_FOR "  # noqa: SIM905
    "EXTENDED_ARG FORMAT_ FOR_ITER GEN_START GET_ITER INPLACE_ IS_OP JUMP KW_NAMES LIST_ "
    "LOAD_ASSERTION_ERROR LOAD_CLOSURE LOAD_COMMON_CONSTANT LOAD_CONST LOAD_SMALL_INT MAKE_CELL "
    "MAKE_FUNCTION MAP_ADD NOP NOT_TAKEN POP_ITER POP_JUMP POP_TOP PRECALL PUSH_NULL RAISE_VARARGS "
    "RERAISE RESUME RETURN_ ROT_ SET_FUNCTION_ATTRIBUTE STORE_SLICE STORE_SUBSCR SWAP TO_BOOL "
    "UNARY_ UNPACK_ YIELD_VALUE".split()
)
_ATTRIBUTE_LOADS = ("LOAD_ATTR", "LOAD_METHOD")


def is_immutable(value: object) -> bool:
    return type(value) in _ATOMS or (type(value) is tuple and all(map(is_immutable, value)))


def _is_builtin_reducer(value: object) -> bool:
    """Those are frozen, and calling one only packs its arguments. A user's may do anything."""
    members = value if type(value) is tuple else (value,)
    return all(isinstance(member, BuiltinReducer) for member in members)


class Guards:
    """The bindings on which a proof rests. It does not keep the kernel alive."""

    def __init__(self, kernel: object, params: Mapping[str, object]) -> None:
        self.kernel_type = type(kernel)
        self.params = dict(params)
        self.methods: set[str] = set()  # those that the instance must not override
        self.own: list[tuple[str, object]] = []
        self.attributes: list[tuple[object, str, object]] = []
        self.entries: list[tuple[Mapping[str, Any], str, object]] = []

    def hold(self, kernel: object, params: Mapping[str, object]) -> bool:
        if type(kernel) is not self.kernel_type:
            return False
        state = kernel.__dict__
        for name in self.methods:
            if name in state:
                return False
        try:
            for name, value in self.own:
                if getattr(kernel, name) is not value:
                    return False
            for owner, name, value in self.attributes:
                if getattr(owner, name) is not value:
                    return False
        except (AttributeError, ValueError):  # deleted since, or an emptied cell
            return False
        for namespace, name, value in self.entries:
            if namespace.get(name, _ABSENT) is not value:
                return False
        if not params and not self.params:
            return True
        return list(params) == list(self.params) and all(
            map(_same, params.values(), self.params.values())
        )


def _same(new: Any, old: Any) -> bool:
    if new is old:
        return True
    if type(new) is not type(old):
        return False
    if type(new) is tuple:
        return len(new) == len(old) and all(map(_same, new, old))
    return bool(new.hex() == old.hex() if type(new) is float else new == old)  # -0.0 is not 0.0


def prove(kernel: object, params: Mapping[str, object], fields: Collection[str]) -> Guards | None:
    """The guards under which the kernel's trace repeats, if there are any."""
    if not all(map(is_immutable, params.values())):
        return None
    proof = _Proof(kernel, params, fields)
    try:
        proof.member("reducer")
        proof.member("edge")
        proof.member("node")
    except _Unproven:
        return None
    return proof.guards


def prove_function(function: object) -> Guards | None:
    """Likewise for a plain function of tensors and immutable values."""
    if type(function) is not FunctionType:
        return None
    proof = _Proof(function, {}, ())
    try:
        proof.function(function, bound=False)
    except _Unproven:
        return None
    return proof.guards


class _Unproven(Exception):
    pass


@dataclass(frozen=True)
class _Read:
    """A variable, and the attributes that are taken from it at once: `torch.nn.functional.relu`."""

    is_global: bool
    name: str
    path: list[str]


@dataclass(frozen=True)
class _Summary:
    reads: list[_Read]
    stores: set[str]
    attributes: set[str]  # of values on the stack


@functools.lru_cache(maxsize=256)
def _summarise(code: CodeType) -> _Summary | None:
    """All that one code object reads and rebinds, or None if it may do anything else."""
    summary = _Summary([], set(), set())
    path: list[str] | None = None
    for instruction in dis.get_instructions(code):
        op, operand = instruction.opname, instruction.argval
        if op in _ATTRIBUTE_LOADS:
            if path is None or instruction.is_jump_target:
                summary.attributes.add(operand)
            if path is not None:
                path.append(operand)
            continue
        path = None
        if "_FAST" in op or op in ("LOAD_GLOBAL", "LOAD_DEREF", "STORE_DEREF"):
            # Newer Pythons fuse two of these into one, such as STORE_FAST_LOAD_FAST.
            verbs = [word for word in op.split("_") if word in ("LOAD", "STORE", "DELETE")]
            names = operand if isinstance(operand, tuple) else (operand,)
            for verb, name in zip(verbs, names, strict=True):
                if verb == "LOAD":
                    path = []
                    summary.reads.append(_Read(op == "LOAD_GLOBAL", name, path))
                else:
                    summary.stores.add(name)
        elif not op.startswith(_LOCAL_INSTRUCTIONS):
            return None
    return summary


class _Proof:
    def __init__(self, kernel: object, params: Mapping[str, object], fields: Collection[str]):
        self.kernel = kernel
        self.fields = fields
        self.guards = Guards(kernel, params)
        self.followed: set[tuple[FunctionType, bool]] = set()

    def stored(self, name: str) -> object:
        """An attribute of the kernel that no code computes."""
        value = inspect.getattr_static(self.kernel, name, _ABSENT)
        if value is _ABSENT or getattr(self.kernel, name) is not value:
            raise _Unproven
        return value

    def member(self, name: str) -> None:
        kind = type(self.kernel)
        found = inspect.getattr_static(self.kernel, name, _ABSENT)
        if name not in vars(self.kernel) and type(found) in (FunctionType, staticmethod):
            self.guards.methods.add(name)
            self.function(self.attribute(kind, name), bound=type(found) is FunctionType)
        elif all(name != known for known, _ in self.guards.own):
            self.guards.own.append((name, self.stored(name)))
            self.value(found, [])

    def attribute(self, owner: object, name: str) -> Any:
        try:
            value = getattr(owner, name)
        except (AttributeError, ValueError):
            raise _Unproven from None
        self.guards.attributes.append((owner, name, value))
        return value

    def entry(self, namespace: Mapping[str, Any], name: str) -> object:
        value = namespace.get(name, _ABSENT)
        if not any(known is namespace and key == name for known, key, _ in self.guards.entries):
            self.guards.entries.append((namespace, name, value))
        return value

    def value(self, value: object, path: list[str]) -> None:
        """Something from outside, from which the attributes in `path` are then read."""
        if isinstance(value, ModuleType) and path:
            self.value(self.attribute(value, path[0]), path[1:])
        elif path:
            raise _Unproven
        elif is_immutable(value) or _is_builtin_reducer(value):
            return
        elif not isinstance(value, FunctionType | BuiltinFunctionType | type):
            raise _Unproven
        elif not is_pure(FUNCTIONS.get(value)) and value not in _PURE_BUILTINS:
            if isinstance(value, FunctionType):
                self.function(value, bound=False)
            elif not isinstance(value, BuiltinFunctionType) or value.__module__ != "math":
                raise _Unproven

    def function(self, function: Any, *, bound: bool) -> None:
        if (function, bound) in self.followed:
            return
        self.followed.add((function, bound))
        if vars(function) or len(self.guards.attributes) > _MAX_GUARDS:
            raise _Unproven
        code = self.attribute(function, "__code__")
        if function.__defaults__:
            for default in self.attribute(function, "__defaults__"):
                self.value(default, [])
        if function.__kwdefaults__:
            for name in self.attribute(function, "__kwdefaults__"):
                self.value(self.entry(function.__kwdefaults__, name), [])

        cells = zip(code.co_freevars, function.__closure__ or (), strict=True)
        outside = {name: self.attribute(cell, "cell_contents") for name, cell in cells}
        if any(value is self.kernel for value in outside.values()):
            raise _Unproven
        if bound:
            if code.co_argcount == 0:
                raise _Unproven
            outside[code.co_varnames[0]] = self.kernel
        self.code(code, function, outside)

    def code(self, code: CodeType, function: Any, outside: dict[str, object]) -> None:
        """A function's body, or one nested in it. Variables not in `outside` are its own."""
        summary = _summarise(code)
        if summary is None or not summary.stores.isdisjoint(outside):
            raise _Unproven
        self.harmless(summary.attributes)
        for read in summary.reads:
            if read.is_global:
                value = self.entry(function.__globals__, read.name)
                if value is _ABSENT:
                    value = self.entry(function.__builtins__, read.name)
                self.value(value, read.path)
            elif read.name not in outside:
                self.harmless(read.path)
            elif outside[read.name] is self.kernel and len(read.path) == 1:
                self.member(read.path[0])
            else:
                self.value(outside[read.name], read.path)
        for constant in code.co_consts:
            if isinstance(constant, CodeType):
                inherited = {key: outside[key] for key in constant.co_freevars if key in outside}
                self.code(constant, function, inherited)

    def harmless(self, attributes: Collection[str]) -> None:
        for name in attributes:
            known = (
                name in self.fields or is_pure(METHODS.get(name)) or name in _HARMLESS_ATTRIBUTES
            )
            if not known or name.startswith("_"):
                raise _Unproven
