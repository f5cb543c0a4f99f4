"""Statistics that take more than one pass over each slot's elements."""

import torch
from torch import Tensor

from tiga.scatter._run import by_index


def scatter_std(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    unbiased: bool = True,
) -> Tensor:
    """The standard deviation of each slot, or 0 with too few elements to have one.

    `out` is added to the sum of squared deviations. Integers give the default float dtype.
    """
    if isinstance(src, Tensor) and not (src.is_floating_point() or src.is_complex()):
        src = src.to(torch.get_default_dtype())
    return by_index("unbiased_std" if unbiased else "std", src, index, dim, out, dim_size)[0]


def scatter_logsumexp(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    eps: float = 1e-12,
) -> Tensor:
    """`log(sum(exp(x)))` of each slot, or 0 for an empty one. `eps` is not needed, and ignored."""
    return by_index("logsumexp", src, index, dim, out, dim_size)[0]


def scatter_softmax(
    src: Tensor, index: Tensor, dim: int = -1, dim_size: int | None = None
) -> Tensor:
    """`src` normalised within each slot. A slot with nothing but -inf gives zeros."""
    return by_index("softmax", src, index, dim, None, dim_size)[0]


def scatter_log_softmax(
    src: Tensor, index: Tensor, dim: int = -1, eps: float = 1e-12, dim_size: int | None = None
) -> Tensor:
    """The logarithm of `scatter_softmax`. `eps` is not needed, and ignored."""
    return by_index("log_softmax", src, index, dim, None, dim_size)[0]
