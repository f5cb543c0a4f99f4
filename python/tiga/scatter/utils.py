"""How an index lines up with the tensor that it describes."""

from torch import Tensor

from tiga.scatter._checks import aligned, as_axis

__all__ = ["broadcast"]


def broadcast(src: Tensor, other: Tensor, dim: int) -> Tensor:
    """`src` expanded to the shape of `other`: along `dim` if it has one axis, else from axis 0."""
    return aligned("src", src, other.shape, as_axis(dim, other.shape)).expand(other.shape)
