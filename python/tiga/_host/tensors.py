"""What compiled code needs from PyTorch: memory that it can read, and memory to write."""

from collections.abc import Callable

import torch
from torch import Tensor

from tiga import _core

DTYPES: dict[_core.DType, torch.dtype] = {
    dtype: getattr(torch, dtype.name) for dtype in _core.DType
}


def _densify(tensor: Tensor, keep_row_stride: bool, alignment: int) -> tuple[Tensor, int]:
    """The same values with each row contiguous and aligned, and the bytes from one row to the next.

    An edge field keeps its row stride, since a copy of an expanded one is edges x features.
    """
    tensor = tensor.detach().to_dense()  # a cotangent may be sparse
    if tensor._is_zerotensor():  # it has no memory at all
        zero = torch.zeros((), dtype=tensor.dtype, device=tensor.device)
        tensor = zero.expand(tensor.shape)
    if tensor.numel() > 0 and tensor.untyped_storage().nbytes() == 0:
        raise ValueError(
            f"a tensor of shape {tuple(tensor.shape)} has had its storage freed; restore it before "
            "the call and before its backward pass"
        )
    if tensor.dim() == 0 or tensor.numel() == 0:
        return tensor.resolve_neg(), 0
    shape, repeats = tensor.shape, keep_row_stride and tensor.stride(0) == 0
    tensor = (tensor[:1] if repeats else tensor).resolve_neg()
    in_rows = (tensor[0] if keep_row_stride else tensor).is_contiguous()
    stride = tensor.stride(0) * tensor.element_size() if keep_row_stride else 0
    if not in_rows or tensor.data_ptr() % alignment or stride % alignment:
        tensor = tensor.clone(memory_format=torch.contiguous_format)
    return tensor.expand(shape), 0 if repeats else tensor.stride(0) * tensor.element_size()


def services_for(device: torch.device, stream: Callable[[], int] | None) -> tuple[object, ...]:
    """In the order that the extension expects. For a GPU, `stream` gives the current one."""
    # `new_empty` ignores the default device and dtype.
    empties = (torch.empty(0, dtype=dtype, device=device).new_empty for dtype in DTYPES.values())
    return (_densify, torch.get_num_threads, stream, *empties)
