"""Runs one of the user's methods on traced values, and finds out whether it can be compiled."""

import traceback
from collections.abc import Callable
from typing import Any, TypeVar

from torch import Tensor

from tiga._trace.expr import Expr, Untraceable
from tiga._trace.operands import as_rows
from tiga._trace.row_count import RowCount
from tiga._trace.scope import Refusal, Scope
from tiga._trace.value import Traced

_T = TypeVar("_T")


def within(
    scope: Scope, name: str, method: Callable[..., Any], run: Callable[[], _T]
) -> _T | Refusal:
    """Calls `run`, then closes the scope. A refusal stands even if the user's code swallowed it.

    One that is about no single operation has `name`, and points to the first line of `method`.
    """
    try:
        result = run()
        if scope.outside_changed():
            raise Untraceable("it changes a tensor in place after using it with a traced value")
    except Untraceable as declined:
        return scope.refusal or _refusal_of(method, name, str(declined))
    except Exception as error:
        if scope.refusal is not None:
            return scope.refusal
        if RowCount.__name__ not in str(error):  # as C code names an argument that it rejects
            raise
        place = traceback.extract_tb(error.__traceback__)[-1]
        count = f"the {scope.method} count"
        return Refusal(count, "it is used as a number", place.filename, place.lineno or 0)
    finally:
        scope.close()
    return scope.refusal or next(iter(scope.count_uses.values()), result)


def read_rows(scope: Scope, tensor: Tensor) -> Expr:
    """A tensor that a method returned, traced or not, with a row for each item."""
    return tensor._read(scope) if type(tensor) is Traced else as_rows(scope, tensor)


def _refusal_of(method: Callable[..., Any], name: str, reason: str) -> Refusal:
    code = getattr(method, "__code__", None)
    if code is None:
        return Refusal.here(name, reason)
    return Refusal(name, reason, code.co_filename, code.co_firstlineno)
