"""Measures whole functions under `tg.jit`, loops and the solver, each beside what it replaces.

calls      four reductions on one graph, of one field or of four, with and without tg.jit
maths      (a + b) * c, and evaluation BatchNorm with ReLU, beside torch.compile
compiling  the first call of those, in a new process with empty caches
cg         an iteration of conjugate gradients on a square mesh, beside SciPy
repeat     a step of tg.repeat on 1,000 nodes, beside a Python loop over the same kernel
rollout    the memory that the gradient of 1,000 steps adds, beside the unrolled loop
capture    capturing and planning 1,000 and 10,000 operations
"""

import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import harness
import scipy.sparse
import scipy.sparse.linalg
import torch
from graphs import graph
from memory import resident_mib
from timing import median_ms

import tiga as tg

CG_ITERATIONS = 100
STEPS = 1000


class Neighbours(tg.MessagePassing):
    def __init__(self, reducer: object) -> None:
        super().__init__()
        self.reducer = reducer

    def edge(self, src, dst, edge):
        return src.x


class Conduct(tg.MessagePassing):
    def edge(self, src, dst, edge):
        return edge.c * (dst.u - src.u)

    def node(self, dst, outflow, dt):
        return dst.u - dt * outflow


def mesh(rows: int, columns: int) -> tg.Graph:
    """A grid with four neighbours a node."""
    ids = torch.arange(rows * columns).view(rows, columns)
    a = torch.cat([ids[1:].flatten(), ids[:, 1:].flatten()])
    b = torch.cat([ids[:-1].flatten(), ids[:, :-1].flatten()])
    return tg.Graph.from_csr(*tg.Graph.from_coo(torch.cat([a, b]), torch.cat([b, a])).resolve_csr())


def report(row: str, unit: str, peer: str, theirs: float, ours: float, target: float) -> None:
    ratio = theirs / ours
    verdict = "SHORT" if ratio < 0.95 * target else "ok"
    figures = f"{peer} {theirs:.4g}  tiga {ours:.4g} {unit}"
    print(f"{row:28}{figures:44}{ratio:6.2f}x of {target}x {verdict}", flush=True)


def compare(
    row: str, peer: str, theirs: Callable, ours: Callable, inputs: list, target: float
) -> None:
    """Forward, and then with the gradients of the inputs."""
    leaves = [x.detach().requires_grad_() for x in inputs]
    cotangent = torch.randn_like(ours(*inputs))
    modes = {
        "infer": lambda f: torch.no_grad()(lambda: f(*inputs)),
        "train": lambda f: lambda: torch.autograd.grad(f(*leaves), leaves, cotangent),
    }
    for mode, step_of in modes.items():
        steps = {peer: step_of(theirs), "tiga": step_of(ours)}
        torch.testing.assert_close(steps["tiga"](), steps[peer](), rtol=1e-3, atol=1e-3)
        ms = median_ms(steps, "cpu")
        report(f"{row} {mode}", "ms", peer, ms[peer], ms["tiga"], target)


def calls(scale: float) -> None:
    edges = graph("uniform", "cpu", scale)
    g = tg.Graph.from_csr(edges.row_ptr, edges.src)
    kernels = [Neighbours(reducer()) for reducer in (tg.sum, tg.mean, tg.max, tg.min)]

    def function(x: torch.Tensor) -> torch.Tensor:
        return torch.cat([kernel(graph=g, src={"x": x}) for kernel in kernels], 1)

    def apart(*fields: torch.Tensor) -> torch.Tensor:
        a, b, c, d = (
            kernel(graph=g, src={"x": x}) for kernel, x in zip(kernels, fields, strict=True)
        )
        return (a * b + c * d).tanh()

    for width in (1, 16, 64):
        inputs = [torch.randn(edges.n, width) for _ in kernels]
        compare(f"one field of {width}", "plain", function, tg.jit(function), inputs[:1], 1.5)
        compare(f"four fields of {width}", "plain", apart, tg.jit(apart), inputs, 1.5)


def maths_case(name: str, scale: float) -> tuple[Callable, list[torch.Tensor]]:
    if name == "(a + b) * c":
        return lambda a, b, c: (a + b) * c, list(torch.randn(3, round(2048 * scale), 2048))
    norm = torch.nn.BatchNorm2d(64).eval().requires_grad_(False)
    return lambda x: norm(x).relu(), [torch.randn(max(2, round(32 * scale)), 64, 56, 56)]


MATHS = ("(a + b) * c", "BatchNorm, ReLU")


def maths(scale: float) -> None:
    for name in MATHS:
        function, inputs = maths_case(name, scale)
        compare(name, "compile", torch.compile(function), tg.jit(function), inputs, 1)


def first_call(name: str, contender: str, scale: float) -> float:
    function, inputs = maths_case(name, scale)
    start = time.perf_counter()
    (tg.jit if contender == "tiga" else torch.compile)(function)(*inputs)
    return time.perf_counter() - start


def compiling(scale: float) -> None:
    for name in MATHS:
        seconds = []
        for contender in ("compile", "tiga"):
            with tempfile.TemporaryDirectory() as folder:
                caches = {"TIGA_CACHE_DIR": folder, "TORCHINDUCTOR_CACHE_DIR": folder}
                seconds.append(harness.in_new_process(first_call, name, contender, scale, **caches))
        report(f"{name} first call", "s", "compile", *seconds, 10)


def cg(scale: float) -> None:
    side = round(1000 * scale**0.5)
    g, kernel = mesh(side, side), Conduct()
    src, dst = g.edges()
    for dtype in (torch.float64, torch.float32):
        c, rhs = ((src + dst) % 7 + 1).to(dtype), torch.randn(side**2, dtype=dtype)
        links = scipy.sparse.csr_array((100 * c.numpy(), (dst.int().numpy(), src.int().numpy())))
        matrix = (scipy.sparse.diags_array(links.sum(1) + 1) - links).tocsr()

        def ours(c: torch.Tensor = c, rhs: torch.Tensor = rhs) -> torch.Tensor:
            def operator(u: torch.Tensor) -> torch.Tensor:
                return kernel(graph=g, ndata={"u": u}, edge={"c": c}, dt=-100.0)

            solution = tg.linear_solve(operator, rhs, tolerance=1e-9, max_iterations=CG_ITERATIONS)
            assert solution.iterations == CG_ITERATIONS
            return solution.x

        def theirs(matrix: object = matrix, rhs: torch.Tensor = rhs) -> torch.Tensor:
            x, _ = scipy.sparse.linalg.cg(matrix, rhs.numpy(), rtol=1e-9, maxiter=CG_ITERATIONS)
            return torch.from_numpy(x)

        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "tg.linear_solve did not converge")
            torch.testing.assert_close(ours(), theirs(), rtol=1e-3, atol=1e-5)
            ms = median_ms({"scipy": theirs, "tiga": ours}, "cpu", rounds=3)
        row = f"cg, {str(dtype).removeprefix('torch.')}"
        report(row, "ms", "scipy", *(t / CG_ITERATIONS for t in ms.values()), 1.5)


def unrolled(state: torch.Tensor, body: Callable, *, iterations: int) -> torch.Tensor:
    for _ in range(iterations):
        state = body(state)
    return state


def repeat(scale: float) -> None:
    g, kernel = mesh(25, 40), Conduct()
    u, c = torch.randn(g.num_dst), torch.rand(g.num_edges)

    def body(u: torch.Tensor) -> torch.Tensor:
        return kernel(graph=g, ndata={"u": u}, edge={"c": c}, dt=0.01)

    loops = {"python": unrolled, "tiga": tg.repeat}
    steps = {name: lambda f=f: f(u, body, iterations=STEPS) for name, f in loops.items()}
    torch.testing.assert_close(*(step() for step in steps.values()))
    ms = median_ms(steps, "cpu")
    report("a step of repeat", "us", "python", *(1e3 * t / STEPS for t in ms.values()), 3)


def rollout_mib(contender: str, scale: float) -> tuple[float, float]:
    kernel = Conduct()

    def gradient(g: tg.Graph, steps: int) -> None:
        u, c = torch.randn(g.num_dst, 4), torch.rand(g.num_edges, 1, requires_grad=True)
        loop = tg.repeat if contender == "tiga" else unrolled
        u = loop(
            u, lambda u: kernel(graph=g, ndata={"u": u}, edge={"c": c}, dt=0.01), iterations=steps
        )
        u.square().sum().backward()

    gradient(mesh(4, 4), 20)
    g = mesh(200, max(2, round(200 * scale)))
    Path("/proc/self/clear_refs").write_text("5")  # the peak starts again from here
    before, start = resident_mib("VmRSS"), time.perf_counter()
    gradient(g, STEPS)
    return resident_mib("VmHWM") - before, time.perf_counter() - start


def rollout(scale: float) -> None:
    (theirs, slow), (ours, fast) = (
        harness.in_new_process(rollout_mib, name, scale, MALLOC_MMAP_THRESHOLD_="65536")
        for name in ("unrolled", "tiga")
    )
    report("gradient of 1,000 steps", "MiB", "unrolled", theirs, ours, 10)
    print(f"{'':28}unrolled {slow:.3g}  tiga {fast:.3g} s")


def capture(scale: float) -> None:
    g, kernel = mesh(4, 4), Conduct()
    u, c = torch.randn(g.num_dst), torch.rand(g.num_edges)

    @tg.jit
    def function(u: torch.Tensor, operations: int) -> torch.Tensor:
        for _ in range(operations // 5):
            u = kernel(graph=g, ndata={"u": u}, edge={"c": c}, dt=0.01)
            u = (u.sin() * 0.5 + u).flip(0)
        return u

    def seconds(operations: int) -> float:
        start = time.perf_counter()
        function(u, operations)
        return time.perf_counter() - start

    seconds(100)  # the kernels are the same at any length
    for operations in (1000, 10_000):
        first = min(seconds(operations + 5 * attempt) for attempt in range(3))
        again = min(seconds(operations) for _ in range(3))
        each = (
            f"first call {1e6 * first / operations:.0f}, later calls {1e6 * again / operations:.0f}"
        )
        print(f"{f'{operations:,} operations':28}{each} us an operation")


ROWS = {f.__name__: f for f in (calls, maths, compiling, cg, repeat, rollout, capture)}


def main() -> None:
    parser = harness.parser_for(__doc__)
    harness.add_rows(parser, ROWS)
    args = parser.parse_args()
    harness.begin("times and memory")
    for row in args.rows or ROWS:
        ROWS[row](args.scale)


if __name__ == "__main__":
    main()
