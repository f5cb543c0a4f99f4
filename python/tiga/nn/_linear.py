"""The layers' linear maps, which start from the same distributions as PyG's."""

import math

from torch import Tensor, nn


def glorot_(weight: Tensor) -> None:
    """Glorot and Bengio's uniform distribution, with the last two axes as the fans."""
    bound = math.sqrt(6 / (weight.shape[-2] + weight.shape[-1]))
    nn.init.uniform_(weight, -bound, bound)


class GlorotLinear(nn.Linear):
    def reset_parameters(self) -> None:
        super().reset_parameters()
        glorot_(self.weight)


class LazyGlorotLinear(nn.LazyLinear, GlorotLinear):
    cls_to_become = GlorotLinear


def linear(inputs: int, outputs: int, *, bias: bool = True, glorot: bool = False) -> nn.Linear:
    """With -1 inputs, the first call or checkpoint decides how many there are."""
    if inputs == -1:
        return (LazyGlorotLinear if glorot else nn.LazyLinear)(outputs, bias)
    return (GlorotLinear if glorot else nn.Linear)(inputs, outputs, bias)


def reset(module: object) -> None:
    """Draws a module's parameters again, or those of its parts if it has no way of its own."""
    if hasattr(module, "reset_parameters"):
        module.reset_parameters()
    elif isinstance(module, nn.Module):
        for child in module.children():
            reset(child)
