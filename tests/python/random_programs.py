"""Seeded random message-passing programs, and what they mean in plain torch.

A program is Python text, so that a failing one can be read and pasted. Its values stay near 1, and
its kinks and ties away from where values fall, so that rounding cannot change a gradient by much.
"""

import math
import random
from dataclasses import dataclass
from types import SimpleNamespace

import torch
import torch.nn.functional as F

import tiga as tg
from random_reducers import REDUCERS

GRAPH_KINDS = ("square", "bipartite", "hub", "csr", "wide", "no edges", "repeats")
HUB_EDGES = 4200  # more than one work item holds, so the row is split
WIDTHS = (1, 2, 3, 4, 5, 8, 12, 16, 17, 33)
MOST_FEATURES = 80
KINDS = 3  # of edges, for tables

UNARY = (
    "torch.tanh({0})",
    "{0}.sigmoid()",
    "({0} * 0.5).sin()",
    "torch.cos({0} * 0.5)",
    "torch.erf({0})",
    "(-{0}.square()).exp()",
    "({0} * {0} + 0.5).log()",
    "({0} ** 2 + 1).sqrt()",
    "({0} ** 2 + 1).rsqrt()",
    "F.silu({0})",
    "F.gelu({0})",
    "F.softplus({0})",
    "F.elu({0} - 0.137)",
    "F.relu({0} + 0.137)",
    "F.leaky_relu({0} - 0.137, 0.2)",
    "({0} - 0.137).abs()",
    "{0}.clamp(-0.713, 0.913)",
    "{0} * {0}.detach().tanh()",
    "{0} * ({0} > 0.137)",
    "1 - 0.5 * {0}",
)
BINARY = (
    "{0} + {1}",
    "{0} - {1}",
    "{0} * {1}.tanh()",
    "{0} / (1 + {1}.square())",
    "torch.maximum({0}, {1} + 0.137)",
    "torch.where({0} > 0.137, {1}, 0.5 * {0})",
)
ALONG_FEATURES = (
    "{0}.softmax(-1)",
    "F.log_softmax({0}, -1)",
    "{0}.cumsum(-1) * 0.3",
    "{0}.flip(-1)",
    "F.normalize({0} + 0.137, dim=-1, eps=0.3)",
    "F.layer_norm({0}, {0}.shape[-1:], eps=0.1)",
)
FOLDS = (
    "{0}.sum({axis}) * 0.3",
    "{0}.mean({axis})",
    "{0}.logsumexp({axis})",
    "({0}.square() + 0.1).norm(dim={axis}) * 0.3",
    "({0}.tanh() * 0.1 + 1).prod({axis})",
)


@dataclass
class Topology:
    kind: str
    src: torch.Tensor
    dst: torch.Tensor
    num_src: int
    num_dst: int
    graph: tg.Graph


def random_topology(rng, kind):
    """The last source and the last destination never have an edge. Only CSR is sorted."""
    num_src = rng.randint(3, 12)
    num_dst = num_src if kind in ("square", "repeats") or rng.random() < 0.3 else num_src + 2
    count = 0 if kind == "no edges" else rng.randint(1, 70)
    edges = [(rng.randrange(num_src - 1), rng.randrange(num_dst - 1)) for _ in range(count)]
    if kind == "repeats":
        edges += [*edges[:5], (0, 0), (0, 0)]
    if kind == "hub":  # of both directions, since gradients traverse by source
        edges += [(rng.randrange(num_src - 1) * (i % 64 == 0), 1) for i in range(HUB_EDGES)]
    rng.shuffle(edges)
    compressed = kind == "csr" or (kind == "wide" and rng.random() < 0.5)
    if compressed:
        edges.sort(key=lambda edge: edge[1])
    src, dst = torch.tensor(edges, dtype=torch.int64).view(-1, 2).T
    options = {"num_src": num_src, "_wide_indices": kind == "wide"}
    if compressed:
        row_ptr = F.pad(torch.bincount(dst, minlength=num_dst).cumsum(0), (1, 0))
        graph = tg.Graph.from_csr(row_ptr, src, **options)
    else:
        graph = tg.Graph.from_coo(src, dst, num_dst=num_dst, **options)
    return Topology(kind, src, dst, num_src, num_dst, graph)


@dataclass(frozen=True)
class Value:
    name: str
    shape: tuple[int, ...]  # of one row

    def __str__(self):
        return self.name


class Body:
    """The statements of one method. Each `_operation` adds a few, and returns their result."""

    def __init__(self, program, roles, values=()):
        self.program, self.rng, self.roles = program, program.rng, roles
        self.values, self.lines = list(values), []

    def emit(self, expression, shape):
        value = Value(f"v{len(self.lines)}", tuple(shape))
        self.lines.append(f"{value} = {expression}")
        self.values.append(value)
        return value

    def field(self, shape, role=None):
        role = role or self.rng.choice(self.roles)
        return Value(f"{role}.{self.program.field(role, shape)}", tuple(shape))

    def like(self, shape):
        """A value of this shape: an earlier one, or a field."""
        known = [value for value in self.values if value.shape == shape]
        return self.rng.choice(known) if known and self.rng.random() < 0.4 else self.field(shape)

    def vector(self, x):
        if len(x.shape) == 1:
            return x
        return self.emit(f"{x}.flatten(1)" if x.shape else f"{x}[:, None]", [math.prod(x.shape)])

    def grow(self, x, steps):
        operations = [self._unary, self._binary, self._binary, self._broadcast, self._weigh]
        operations += [self._along_features, self._fold, self._view, self._join, self._linear]
        operations += [self._einsum]
        if "edge" in self.roles:
            operations += [self._network, self._table, self._conditioned]
        for _ in range(steps):
            x = self.rng.choice(operations)(x)
            if math.prod(x.shape) > MOST_FEATURES:
                x = self._fold(x)
        return x

    def ending(self, x):
        """Half of the messages end in something linear, which can leave the sum."""
        return self.rng.choice([self._linear, self._conditioned, self._unary, self._binary])(x)

    def _unary(self, x):
        return self.emit(self.rng.choice(UNARY).format(x), x.shape)

    def _binary(self, x):
        operands = self.rng.sample([x, self.like(x.shape)], 2)
        return self.emit(self.rng.choice(BINARY).format(*operands), x.shape)

    def _broadcast(self, x):
        if len(x.shape) < 2 and self.rng.random() < 0.5:
            other = self.like((*x.shape, self.rng.choice(WIDTHS[:7])))
            return self.emit(f"{x}.unsqueeze(-1).tanh() * {other}", other.shape)
        other = self.like(tuple(self.rng.choice([1, extent]) for extent in x.shape))
        return self.emit(self.rng.choice(BINARY[:4]).format(x, other), x.shape)

    def _weigh(self, x):
        weight = self.program.weight(x.shape[self.rng.randint(0, len(x.shape)) :])
        return self.emit(self.rng.choice(BINARY[:4]).format(x, weight), x.shape)

    def _along_features(self, x):
        x = x if x.shape else self.vector(x)
        return self.emit(self.rng.choice(ALONG_FEATURES).format(x), x.shape)

    def _fold(self, x):
        if not x.shape:
            return self._broadcast(x)
        axis = self.rng.randrange(len(x.shape))
        fold = self.rng.choice([*FOLDS, "({0} + {noise}).amax({axis})"])
        noise = self.program.weight(x.shape) if "noise" in fold else None
        shape = x.shape[:axis] + x.shape[axis + 1 :]
        return self.emit(fold.format(x, axis=axis + 1, noise=noise), shape)

    def _view(self, x):
        if len(x.shape) == 2 and self.rng.random() < 0.5:
            return self.emit(f"{x}.transpose(1, 2)", x.shape[::-1])
        x = self.vector(x)
        (width,) = x.shape
        heads = [count for count in (2, 3, 4) if width % count == 0]
        if heads and self.rng.random() < 0.6:
            count = self.rng.choice(heads)
            return self.emit(f"{x}.unflatten(1, ({count}, -1))", (count, width // count))
        start, step = self.rng.randrange(width), self.rng.choice([1, 1, 2])
        return self.emit(f"{x}[:, {start}::{step}]", [len(range(start, width, step))])

    def _join(self, x):
        if len(x.shape) < 2 and self.rng.random() < 0.4:
            return self.emit(f"torch.stack([{x}, {self.like(x.shape)}], 1)", (2, *x.shape))
        x, other = self.vector(x), self.like((self.rng.choice(WIDTHS),))
        return self.emit(f"torch.cat([{other}, {x}], -1)", [x.shape[0] + other.shape[0]])

    def _linear(self, x):
        x = x if x.shape else self.vector(x)
        inputs, outputs = x.shape[-1], self.rng.choice(WIDTHS)
        if self.rng.random() < 0.3:
            text = f"{x} @ {self.program.weight((inputs, outputs), inputs)}"
        else:
            weight = self.program.weight((outputs, inputs), inputs)
            text = f"F.linear({x}, {weight}, {self.program.weight((outputs,))})"
        return self.emit(text, (*x.shape[:-1], outputs))

    def _einsum(self, x):
        if len(x.shape) != 2:
            return self._linear(x)
        (heads, inputs), outputs = x.shape, self.rng.choice(WIDTHS[:6])
        weight = self.program.weight((heads, inputs, outputs), inputs)
        return self.emit(f"torch.einsum('ehi,hio->eho', {x}, {weight})", (heads, outputs))

    def _network(self, x):
        """The first layer of an edge network, which splits over the endpoints."""
        x, shape = self.vector(x), (self.rng.choice([3, 8, 16]),)
        here, there = self.field(shape, "dst"), self.field(shape, "src")
        parts = f"torch.cat([{here}, {there} - {here}, {x}], -1)"
        return self._unary(self._linear(self.emit(parts, [2 * shape[0] + x.shape[0]])))

    def _table(self, x):
        return self.emit(f"{x} + {self.program.weight((KINDS, *x.shape))}[edge.kind]", x.shape)

    def _conditioned(self, x):
        """A matrix for each edge: made from its features, or chosen by its kind."""
        x = self.vector(x)
        inputs, outputs = x.shape[0], self.rng.choice(WIDTHS[:8])
        if self.rng.random() < 0.5:
            matrix = f"{self.program.weight((KINDS, inputs, outputs), inputs)}[edge.kind]"
        else:
            weight = self.program.weight((inputs * outputs, 2), 2 * inputs)
            flat = f"F.linear({self.field((2,), 'edge')}, {weight})"
            matrix = f"{flat}.unflatten(1, ({inputs}, {outputs}))"
        return self.emit(f"({x}.unsqueeze(1) @ {matrix}).squeeze(1)", [outputs])


class RandomProgram:
    """Consecutive seeds go through every reducer and every kind of graph."""

    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self._generator = torch.Generator().manual_seed(seed)
        self.topology = topology = random_topology(rng, GRAPH_KINDS[seed % len(GRAPH_KINDS)])
        self.shared = topology.num_src == topology.num_dst and topology.kind != "bipartite"
        self.tensors = {}  # float64, by (keyword, name); a weight has the keyword "weight"
        self.tensors["edge", "kind"] = torch.randint(
            KINDS, topology.src.shape, generator=self._generator
        )
        self.reducers = [REDUCERS[seed % len(REDUCERS)]]
        if rng.random() < 0.3:
            self.reducers.append(rng.choice(REDUCERS))
        edge, aggregates = self._edge()
        self.has_node = bool(aggregates) and rng.random() < 0.6
        self.source = edge + (self._node(aggregates) if self.has_node else "")

    def __str__(self):
        topology = self.topology
        shapes = {".".join(key): tuple(tensor.shape) for key, tensor in self.tensors.items()}
        reducers = [reducer.name for reducer in self.reducers]
        return f"{topology.kind}: {topology.graph}\n{shapes}\nreducers {reducers}\n{self.source}"

    def field(self, role, shape):
        """The name of a field of this shape, which may be one that is in use."""
        keyword = self._keyword(role)
        name = "x" + "_".join(map(str, shape)) + self.rng.choice("ab")
        if (keyword, name) not in self.tensors:
            self.tensors[keyword, name] = self.randn(self._rows(role), *shape)
        return name

    def weight(self, shape, fan_in=1):
        name = f"w{len(self.tensors)}"
        self.tensors["weight", name] = self.randn(*shape) / math.sqrt(fan_in)
        return name

    def randn(self, *shape):
        """Numbers that float32 holds exactly."""
        return torch.randn(shape, generator=self._generator).double()

    def compiled(self, tensors):
        """The results of a new kernel on these tensors, as a list."""
        methods = self._methods(tensors)
        reducers = tuple(reducer.make() for reducer in self.reducers)
        members = {name: staticmethod(method) for name, method in methods.items()}
        members["reducer"] = reducers if len(reducers) > 1 else reducers[0]
        keywords = {keyword for keyword, _ in tensors} - {"weight"}
        fields = {keyword: _named(tensors, keyword) for keyword in keywords}
        if self.shared:
            fields.setdefault("ndata", {})
        results = type("Random", (tg.MessagePassing,), members)()(self.topology.graph, **fields)
        return list(results) if isinstance(results, tuple) else [results]

    def oracle(self, tensors):
        """The same by indexing, and a Python loop over the destinations."""
        methods, topology = self._methods(tensors), self.topology

        def fields(role, rows=slice(None)):
            named = _named(tensors, self._keyword(role))
            return SimpleNamespace(**{name: tensor[rows] for name, tensor in named.items()})

        ends = fields("src", topology.src), fields("dst", topology.dst)
        messages = methods["edge"](*ends, fields("edge"))
        pairs = zip(self.reducers, messages if len(self.reducers) > 1 else [messages], strict=True)
        results = [(r.per_edge, r.apply(m, topology.dst, topology.num_dst)) for r, m in pairs]
        if not self.has_node:
            return [result for _, result in results]
        reduced = tuple(result for per_edge, result in results if not per_edge)
        node = methods["node"](fields("dst"), reduced if len(reduced) > 1 else reduced[0])
        return [node, *[result for per_edge, result in results if per_edge]]

    def _keyword(self, role):
        return "ndata" if self.shared and role != "edge" else role

    def _rows(self, role):
        topology = self.topology
        return {"src": topology.num_src, "dst": topology.num_dst, "edge": len(topology.src)}[role]

    def _methods(self, tensors):
        scope = {"torch": torch, "F": F, **_named(tensors, "weight")}
        exec(self.source, scope)
        return {name: scope[name] for name in ("edge", "node") if name in scope}

    def _edge(self):
        """The text of edge(), and the shape of each reduced result."""
        body, messages, aggregates = Body(self, ["src", "src", "dst", "edge"]), [], []
        shapes = [(), (self.rng.choice(WIDTHS),), (self.rng.choice(WIDTHS),), (3, 4), (2, 16)]
        trunk = body.grow(body.field(self.rng.choice(shapes), "src"), self.rng.randint(1, 3))
        degree = max(torch.bincount(self.topology.dst).tolist(), default=1)
        for reducer in self.reducers:
            x = body.ending(trunk)
            parts = {"x": x, "degree": degree}
            if "noise" in reducer.message:
                parts["noise"] = f"edge.{self._fresh(x.shape)}"
            if "score" in reducer.message:
                parts["score"] = body._binary(body.like(x.shape[: self.rng.randint(0, 2)]))
            messages.append(reducer.message.format(**parts))
            if not reducer.per_edge:
                aggregates.append((x.shape, reducer))
        return _function("edge(src, dst, edge)", body.lines, ", ".join(messages)), aggregates

    def _fresh(self, shape):
        name = f"noise{len(self.tensors)}"
        self.tensors["edge", name] = self.randn(self._rows("edge"), *shape)
        return name

    def _node(self, aggregates):
        body, parts = Body(self, ["dst"]), []
        for i, (shape, reducer) in enumerate(aggregates):
            name = f"aggregate[{i}]" if len(aggregates) > 1 else "aggregate"
            parts.append(body.emit(reducer.tamed.format(name, one=body.field(shape)), shape))
        x = parts[0]
        if len(parts) > 1:
            parts = [body.vector(part) for part in parts]
            joined = f"torch.cat([{', '.join(map(str, parts))}], -1)"
            x = body.emit(joined, [sum(part.shape[0] for part in parts)])
        result = body.grow(x, 1)
        return _function("node(dst, aggregate)", body.lines, result)


def _named(tensors, keyword):
    return {name: tensor for (given, name), tensor in tensors.items() if given == keyword}


def _function(signature, lines, result):
    return "\n    ".join([f"def {signature}:", *lines, f"return {result}\n"])
