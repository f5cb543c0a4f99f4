"""`trace`: a module of one input, called with several."""

import torch
from torch import Tensor, nn


class Concatenating(nn.Module):
    """Calls `module` on its arguments, joined along their last axis."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module

    def forward(self, first: Tensor, *others: Tensor) -> Tensor:
        result: Tensor = self.module(torch.cat([first, *others], dim=-1) if others else first)
        return result


def trace(
    module: nn.Module, *, block_e: int | None = None, num_warps: int | None = None
) -> nn.Module:
    """Wraps `module` so that several arguments are concatenated on the last axis.

    Any module compiles inside `edge()` and `node()` without this. The wrapper shares the module's
    parameters. `block_e` and `num_warps` are ignored: the compiler chooses its own schedule.
    """
    if not isinstance(module, nn.Module):
        raise TypeError(
            f"module is a {type(module).__name__}; pass a torch.nn.Module, or call a plain "
            "function directly in edge()"
        )
    return Concatenating(module)
