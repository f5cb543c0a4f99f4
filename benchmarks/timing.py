"""Checks contenders against each other, times them in turns, and prints the comparison."""

import statistics
import sys
import time
from collections.abc import Callable

import torch
import workloads as w
from graphs import Edges

import tiga as tg

Step = Callable[[], list[torch.Tensor]]


def step_of(fn: w.Fn, case: w.Case, cotangent: torch.Tensor | None) -> Step:
    """Inference without a cotangent; with one, also the gradients of all inputs and weights."""
    if cotangent is None:
        return torch.no_grad()(lambda: [fn(*case.inputs)])
    leaves = [t.detach().requires_grad_() for t in case.inputs]

    def train() -> list[torch.Tensor]:
        out = fn(*leaves)
        return [out, *torch.autograd.grad(out, leaves + case.weights, cotangent)]

    return train


def median_ms(steps: dict[str, Step], device: str, rounds: int = 7) -> dict[str, float]:
    """Contenders take turns, so that a drift in the machine's speed hits them all."""

    def seconds(step: Step, calls: int) -> float:
        wait = torch.cuda.synchronize if device != "cpu" else lambda: None
        wait()
        start = time.perf_counter()
        for _ in range(calls):
            step()
        wait()
        return (time.perf_counter() - start) / calls

    for step in steps.values():
        seconds(step, 2)
    calls = {name: max(1, int(0.03 / seconds(step, 1))) for name, step in steps.items()}
    runs = [{n: seconds(step, calls[n]) for n, step in steps.items()} for _ in range(rounds)]
    return {name: 1e3 * statistics.median(run[name] for run in runs) for name in steps}


def check(steps: dict[str, Step], tolerance: float = 5e-4) -> None:
    want = steps["eager"]()
    for name, step in steps.items():
        for i, (a, b) in enumerate(zip(step(), want, strict=True)):
            gap, size = (a - b).detach(), b.detach().abs()
            error = float(torch.maximum(gap.norm() / size.norm(), gap.abs().max() / size.max()))
            if a.shape != b.shape or not error < tolerance:
                message = f"{name}: result {i} differs from eager (relative error {error:.1e})"
                if name == "tiga":
                    sys.exit(message)
                print(message)


def compile_peer(case: w.Case) -> w.Fn:
    torch.compiler.reset()
    if case.energy:
        return w.from_energy(torch.compile(case.energy, dynamic=False))
    return torch.compile(case.eager, dynamic=False)


def tiga_function(case: w.Case, g: Edges) -> w.Fn:
    return case.tiga(tg, tg.Graph.from_csr(g.row_ptr, g.src, num_src=g.n))


def measure(
    workload: Callable[[Edges], w.Case], g: Edges, *, ours: bool = True, compiled: bool = True
) -> list[dict[str, float]]:
    """Milliseconds per contender, for inference and for training."""
    torch.manual_seed(0)
    case = workload(g)
    fns = {"eager": case.eager, **case.peers}
    if compiled:
        fns["compile"] = compile_peer(case)
    if ours:
        fns["tiga"] = tiga_function(case, g)
    times = []
    for cotangent in (None, torch.randn_like(step_of(case.eager, case, None)()[0])):
        if case.energy and cotangent is not None:
            fns.pop("compile", None)  # torch.compile has no second derivatives
        steps = {name: step_of(fn, case, cotangent) for name, fn in fns.items()}
        check(steps)
        times.append(median_ms(steps, g.src.device.type))
        changed = case.inputs + case.weights + case.constants
        for tensor in changed if cotangent is None else [*changed, cotangent]:
            # As a fused optimiser writes: no version counter moves.
            tensor.data.copy_(tensor.data.roll(1, 0) * 0.5)
        check(steps)
    return times


def report(row: str, times: list[dict[str, float]], targets: tuple[float, float]) -> int:
    """Print one row's lines; return how many miss their target."""
    missed = 0
    for mode, ms, target in zip(("infer", "train"), times, targets, strict=True):
        line = f"{row:16}{mode:6}" + "  ".join(f"{name} {t:.4g}" for name, t in ms.items())
        if "tiga" in ms:
            ratio = min(t for name, t in ms.items() if name != "tiga") / ms["tiga"]
            short = ratio < 0.95 * target
            missed += short
            line = f"{line:88}{ratio:6.2f}x of {target}x {'SHORT' if short else 'ok'}"
        print(line, flush=True)
    return missed
