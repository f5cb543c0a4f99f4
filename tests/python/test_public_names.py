"""The public surface, exactly: each module's and class's names, and their signatures.

What is in data/public_names.txt stays for good. Run this file to list today's, after an addition.
"""

import importlib
import inspect
import pkgutil
import re
from pathlib import Path

import pytest
import torch

import tiga as tg
from kernels import GRAPH, kernel_of

pytestmark = pytest.mark.once

LISTED = Path(__file__).parent / "data/public_names.txt"


def public(owner):
    return {name for name in dir(owner) if not name.startswith("_")}


def modules():
    names = [found.name for found in pkgutil.walk_packages(tg.__path__, "tiga.", lambda _: None)]
    return [importlib.import_module(name) for name in ["tiga", *names] if "._" not in name]


def signature(member):
    """With no annotations, and no parameter that is private."""
    if not (inspect.isfunction(member) or inspect.isclass(member)):
        return ""
    if inspect.isclass(member) and (issubclass(member, Exception) or member in MADE_BY_TIGA):
        return ""
    parameters = inspect.signature(member).parameters.values()
    plain = [x.replace(annotation=x.empty) for x in parameters if not x.name.startswith("_")]
    return str(inspect.Signature(plain))


MADE_BY_TIGA = (tg.Graph, tg.distributed.RangePartitionBook, tg.stencil.Neighbourhood)


def examples():
    """An object of each class that has attributes of its own, or that only a call gives out."""
    kernel, layer = kernel_of(lambda src, dst, edge: src.x), torch.nn.Identity()
    kernel(GRAPH, src={"x": torch.ones(4)})
    convolutions = [getattr(tg.nn, name) for name in tg.nn.__all__ if name.endswith("Conv")]
    return [
        *(GRAPH, tg.GraphField(), tg.batch([GRAPH]), tg.HeteroGraph({("a", "b", "a"): GRAPH})),
        *(tg.MessagePassing(), tg.Reducer(), tg.stencil.moore(), tg.jit(abs), kernel.dataflow()[0]),
        tg.linear_solve(torch.clone, torch.zeros(1)),
        *(x(layer) if x in (tg.nn.GINConv, tg.nn.EdgeConv) else x(2, 2) for x in convolutions),
    ]


def surface():
    lines, kinds = [], {}
    for module in modules():
        for name in sorted(public(module)):
            member = getattr(module, name)
            is_repeat = module.__name__.count(".") == 2 and name in tg.scatter.__all__
            lines.append(f"{module.__name__}.{name}{'' if is_repeat else signature(member)}")
            if inspect.isclass(member):
                kinds[member] = member
    kinds |= {type(example): example for example in examples()}
    for kind, example in kinds.items():
        inherited = public(
            next(x for x in kind.__mro__[1:] if x in kinds or x.__module__[:4] != "tiga")
        )
        if issubclass(kind, torch.nn.Module):
            inherited = public(
                tg.MessagePassing() if "Conv" in kind.__name__ else torch.nn.Module()
            )
        names = public(example) - inherited | ({"forward"} & public(example))
        lines += [f"{kind.__name__}.{x}{signature(getattr(kind, x, None))}" for x in sorted(names)]
    return lines


def test_the_surface_is_the_one_listed():
    assert surface() == LISTED.read_text().splitlines()


def test_each_module_declares_its_names():
    for module in modules():
        assert public(module) == set(module.__all__), module.__name__


def test_the_version_is_the_packages():
    project = (Path(__file__).parents[2] / "pyproject.toml").read_text()
    assert [tg.__version__] == re.findall(r'^version = "(.*)"', project, re.MULTILINE)


if __name__ == "__main__":
    print(*surface(), sep="\n")
