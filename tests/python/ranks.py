"""Real processes in one gloo group over loopback, which run a function together."""

import datetime
import multiprocessing
import os
import traceback

import torch
import torch.distributed as dist

_context = multiprocessing.get_context("forkserver")
# Each rank would otherwise spend seconds on these, which torch imports on first need.
_LATE = ["torch._dynamo", "torch.distributed.tensor", "torch.fx.experimental.symbolic_shapes"]
_context.set_forkserver_preload(["pytest", "torch", "tiga.distributed", "tiga.nn", *_LATE])

groups = {}
"""In a rank: the group of the first n ranks, by n."""


def _serve(rank, size, store, environment, timeout, pipe):
    os.environ.update(environment, GLOO_SOCKET_IFNAME="lo")
    torch.set_num_threads(1)
    timeout = datetime.timedelta(seconds=timeout)
    dist.init_process_group("gloo", f"file://{store}", timeout, size, rank)
    groups.update({n: dist.new_group(range(n), timeout) for n in range(1, size + 1)})
    while True:
        function, arguments = pipe.recv()
        try:
            pipe.send((None, function(*arguments)))
        except Exception:
            pipe.send((traceback.format_exc(), None))


class Ranks:
    def __init__(self, size, folder, timeout=120):
        self.pipes, self.processes = [], []
        for rank in range(size):
            ours, theirs = _context.Pipe()
            arguments = (rank, size, folder / "store", dict(os.environ), timeout, theirs)
            self.processes.append(_context.Process(target=_serve, args=arguments, daemon=True))
            self.processes[-1].start()
            self.pipes.append(ours)

    def start(self, size, function, *arguments):
        for pipe in self.pipes[:size]:
            pipe.send((function, (size, *arguments)))

    def result(self, rank):
        failure, result = self.pipes[rank].recv()
        assert failure is None, f"rank {rank}: {failure}"
        return result

    def run(self, size, function, *arguments):
        """What `function(size, *arguments)` returns on each of the first `size` ranks."""
        self.start(size, function, *arguments)
        replies = [pipe.recv() for pipe in self.pipes[:size]]
        failures = [f"rank {rank}: {text}" for rank, (text, _) in enumerate(replies) if text]
        assert not failures, "\n".join(failures)
        return [result for _, result in replies]

    def close(self):
        for process in self.processes:
            process.kill()
