"""The torch calls that compute no tensor, sorted by what they need."""

import sys
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from tiga._host import untransformed
from tiga._jit.call import Form
from tiga._jit.symbol import here
from tiga._trace.scope import LIBRARIES


def _members(names: str) -> frozenset[Any]:
    members = [getattr(Tensor, name) for name in names.split()]
    return frozenset(x if callable(x) else x.__get__ for x in members)


_PROFILER: Any = torch.ops.profiler
OF_NO_TENSOR = {
    torch._C._set_grad_enabled,
    torch.can_cast,
    torch.device,
    torch.promote_types,
    _PROFILER._record_function_enter_new,
    _PROFILER._record_function_exit._RecordFunction,
}

OF_LAYOUT = _members(
    """__len__ _version device dim dtype element_size get_device is_complex is_conj is_contiguous
    is_cpu is_cuda is_floating_point is_inference is_meta is_neg is_nested is_sparse itemsize layout
    nbytes ndim ndimension nelement numel shape size stride"""
) | {torch.numel, torch.is_complex, torch.is_floating_point, torch.result_type}
"""A symbol can answer these."""

REQUIRES_GRAD: Any = Tensor.requires_grad.__get__  # type: ignore[attr-defined]

_TESTS = _members("__bool__ __contains__ allclose equal is_nonzero") | {
    torch.allclose,
    torch.equal,
    torch.is_nonzero,
}
_CONVERSIONS = _members("__array__ __complex__ __float__ __index__ __int__ item numpy tolist")
READS = _TESTS | _CONVERSIONS | _members("__format__ __repr__ data_ptr")
"""These need the data, and change nothing."""

_PLUMBING = (
    f"{Path(__file__).parent}/",
    untransformed.__file__,
    *(str(Path(torch.__file__).with_name(name)) for name in ("overrides.py", "_tensor.py")),
)


def refuse_for_user(form: Form) -> None:
    """For a call of `READS` on a traced tensor."""
    if form.function in _TESTS and _is_asked_by_user():
        raise TypeError(
            f"a traced tensor is tested at {here()}, but it has no value until the captured "
            "function runs, so Python's `if`, `while`, `and` and `or` cannot depend on it; use "
            "tg.cond, tg.while_loop or torch.where"
        )
    if form.function in _CONVERSIONS and _is_asked_by_user():
        raise TypeError(
            f"{form.name}() at {here()} asks for the value of a traced tensor, which it has only "
            "when the captured function runs; keep it a tensor and return it, or branch on it "
            "with tg.cond or tg.while_loop"
        )


def _is_asked_by_user() -> bool:
    """Torch's own code and Tiga's read values too, to check them, which no user can change."""
    frame = sys._getframe()
    while frame.f_back and frame.f_code.co_filename.startswith(_PLUMBING):
        frame = frame.f_back
    return not frame.f_code.co_filename.startswith(LIBRARIES)
