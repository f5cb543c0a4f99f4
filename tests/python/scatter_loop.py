"""What tiga.scatter means, as a plain loop over the slots, in float64 or Python's integers."""

import collections
import itertools
import math

import torch


def members_of(index, dim):
    """For each slot that a full-sized index names, the coordinates of its elements, in order."""
    members = collections.defaultdict(list)
    for at in itertools.product(*map(range, index.shape)):
        members[(*at[:dim], int(index[at]), *at[dim + 1 :])].append(at)
    return members


def _winner(name, values):
    numbers = [value.item() for value in values]
    return numbers.index({"min": min, "max": max}[name](numbers))


def _reduce(name, values, start, rounding):
    terms = values if start is None else [start, *values]
    if name == "std":
        mean = sum(values) / max(len(values), 1)
        squares = sum((x - mean) ** 2 for x in values) + (0 if start is None else start)
        return (squares / max(len(values) - 1, 1)) ** 0.5 if squares else 0 * squares
    if not terms:
        return int(name == "mul")
    if name == "mean":
        return sum(terms).div(max(len(values), 1), rounding_mode=rounding)
    if name in ("min", "max"):
        return terms[_winner(name, terms)]
    if name == "logsumexp":
        return sum(x.exp() for x in terms).log()
    return {"sum": sum, "mul": math.prod}[name](terms)


def _stack(values, shape, like):
    scalars = [torch.as_tensor(value, dtype=like.dtype) for value in values]
    return torch.stack(scalars).view(shape) if scalars else like.new_zeros(shape)


def loop(name, src, members, dim, size, out=None, rounding="floor"):
    """The result, and for a minimum or maximum the positions."""
    wide = torch.float64 if src.is_floating_point() else torch.int64
    src, out = src.to(wide), None if out is None else out.to(wide)
    if name.endswith("softmax"):
        logs = {}
        for group in members.values():
            total = sum(src[at].exp() for at in group).log()
            logs |= {at: src[at] - total for at in group}
        result = _stack([logs[at] for at in sorted(logs)], src.shape, src)
        return result.exp() if name == "softmax" else result, None

    shape = (*src.shape[:dim], size, *src.shape[dim + 1 :])
    results, positions = [], torch.full(shape, src.shape[dim])
    for slot in itertools.product(*map(range, shape)):
        group = members.get(slot, [])
        values, starts = [src[at] for at in group], [] if out is None else [out[slot]]
        start = starts[0] if starts else None
        results.append(_reduce(name, values, start, None if wide.is_floating_point else rounding))
        if name in ("min", "max") and group:
            winner = _winner(name, starts + values) - len(starts)
            if winner >= 0:
                positions[slot] = group[winner][dim]
    return _stack(results, shape, src), positions
