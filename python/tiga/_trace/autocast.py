"""Autocast, which has other lists of operations on CUDA than on the CPU."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only

from tiga._trace.expr import HALF_DTYPES, Expr
from tiga._trace.table import Rule

# On CUDA's float32 lists, or composed of what is.
_IN_FLOAT32 = frozenset(
    """acos arccos asin arcsin cosh sinh tan exp expm1 log log2 log10 log1p reciprocal rsqrt pow
    __pow__ __rpow__ square softplus layer_norm group_norm
    cosine_similarity pairwise_distance normalize logsumexp prod softmax softmin log_softmax cumsum
    cumprod sum norm matrix_norm vector_norm""".split()  # noqa: SIM905
)
if torch._C._dispatch_has_kernel_for_dispatch_key("aten::rms_norm", "AutocastCUDA"):  # not in 2.11
    _IN_FLOAT32 |= {"rms_norm"}
# These run in the widest dtype among their operands.
_PROMOTED = frozenset(["bilinear", "cross", "inner", "tensordot"])
# Torch divides a number by a tensor through `reciprocal`.
_RECIPROCAL = frozenset(["__rtruediv__", "__rdiv__"])


def type_settings() -> object:
    """Torch's default dtype, and autocast's if that is on. A trace holds only while they do."""
    if not torch._C._is_any_autocast_enabled():
        return torch.get_default_dtype()
    return torch.get_default_dtype(), lowered("cpu"), lowered("cuda")


def lowered(kind: str) -> torch.dtype | None:
    return torch.get_autocast_dtype(kind) if torch.is_autocast_enabled(kind) else None


def autocast(
    dtype: torch.dtype, like: Expr | Tensor, target: torch.dtype | None = None
) -> torch.dtype:
    """What autocast makes of `dtype` on the device of `like`: its low precision, or `target`."""
    low = lowered((like.scope.trace.device if isinstance(like, Expr) else like.device).type)
    if low is None or not dtype.is_floating_point or dtype is torch.float64:
        return dtype
    return target or low


def under_cuda_autocast(entry: Rule) -> Callable[..., Any]:
    """The rule's function, after the casts of CUDA's lists. Most products have their own."""
    name = entry.name.rpartition(".")[2]

    @functools.wraps(entry.function)
    def cast_first(*args: Any, **kwargs: Any) -> Any:
        dtypes = [x.dtype for x in tree_leaves((args, kwargs)) if isinstance(x, Expr | Tensor)]
        if name == "einsum":
            target = lowered("cuda")
        elif name in _PROMOTED:
            target = torch.float32 if len(set(dtypes)) > 1 else None
        elif name in _IN_FLOAT32 or len(dtypes) == 1:
            target = torch.float32
        else:
            target = None

        def cast(x: Expr | Tensor) -> Expr | Tensor:
            return x.to(target) if target and x.dtype in (*HALF_DTYPES, torch.float32) else x

        args, kwargs = tree_map_only((Expr, Tensor), cast, (args, kwargs))
        torch.set_autocast_enabled("cuda", False)
        try:
            return entry.function(*args, **kwargs)
        finally:
            torch.set_autocast_enabled("cuda", True)

    listed = name == "einsum" or any(name in x for x in (_IN_FLOAT32, _PROMOTED, _RECIPROCAL))
    return cast_first if listed else entry.function
