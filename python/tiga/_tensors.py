"""What compiled code needs from PyTorch: memory that it can read, and memory to write."""

import torch
from torch import Tensor

from tiga import _core

DTYPES: dict[_core.DType, torch.dtype] = {
    dtype: getattr(torch, dtype.name) for dtype in _core.DType
}


def _densify(tensor: Tensor, keep_row_stride: bool) -> tuple[Tensor, int]:
    """The same values with each row contiguous, and the bytes from one row to the next.

    An edge field keeps its row stride, since a copy of an expanded one is edges x features.
    """
    tensor = tensor.detach().to_dense()  # a cotangent may be sparse
    if tensor._is_zerotensor():  # it has no memory at all
        zero = torch.zeros((), dtype=tensor.dtype, device="cpu")
        tensor = zero.expand(tensor.shape)
    if tensor.numel() > 0 and tensor.untyped_storage().nbytes() == 0:
        raise ValueError(
            f"a tensor of shape {tuple(tensor.shape)} has had its storage freed; restore it before "
            "the call and before its backward pass"
        )
    if tensor.dim() == 0 or tensor.numel() == 0:
        return tensor.resolve_neg(), 0
    if keep_row_stride and tensor.stride(0) == 0:
        tensor = tensor[:1].resolve_neg().contiguous().expand(tensor.shape)
        return tensor, 0
    tensor = tensor.resolve_neg()
    if not (keep_row_stride and tensor[0].is_contiguous()):
        tensor = tensor.contiguous()
    return tensor, tensor.stride(0) * tensor.element_size()


# In the order that the extension expects. `new_empty` ignores the default device and dtype.
SERVICES: tuple[object, ...] = (
    _densify,
    torch.get_num_threads,
    *(torch.empty(0, dtype=dtype, device="cpu").new_empty for dtype in DTYPES.values()),
)
