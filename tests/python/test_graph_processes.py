"""Graphs under threads, forks and Ctrl-C."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import tiga as tg

NODES, EDGES = 5000, 200_000  # Enough edges for several tasks.


def random_edges(seed):
    return torch.randint(NODES, (2, EDGES), generator=torch.Generator().manual_seed(seed))


def run_python(code):
    """The output of a script, in a process of its own so that a hang or a signal stays there."""
    done = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, timeout=120, check=False
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_threads_race_to_transpose():
    edges = random_edges(0)
    expected = torch.argsort(edges[0], stable=True)
    with ThreadPoolExecutor(4) as pool:
        for _ in range(5):
            graph = tg.Graph.from_edge_index(edges).transpose()
            for order in pool.map(tg.Graph.csr_edge_ids, [graph] * 4):
                assert torch.equal(order, expected)


class RandomGraphs(torch.utils.data.Dataset):
    def __len__(self):
        return 3

    def __getitem__(self, seed):
        edges = random_edges(seed)
        torch.set_num_threads(2)  # A worker starts with one, which would hide a hang.
        graph = tg.Graph.from_edge_index(edges, NODES)
        graph.ndata["degree"] = graph.out_degree()
        torch.set_num_threads(1)
        return graph


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.cpu_only("CUDA does not survive a fork")
def test_forked_workers_build_graphs_and_send_them_back():
    tg.Graph.from_edge_index(random_edges(0))  # The parent has used its threads.
    loader = torch.utils.data.DataLoader(
        RandomGraphs(), batch_size=None, num_workers=2, multiprocessing_context="fork", timeout=120
    )
    graphs = list(loader)
    assert len(graphs) == 3
    for seed, graph in enumerate(graphs):
        edges = random_edges(seed)
        assert torch.equal(torch.stack(graph.edges()), edges)
        assert torch.equal(graph.ndata["degree"], torch.bincount(edges[0], minlength=NODES))


@pytest.mark.once
def test_a_child_that_was_forked_before_the_import():
    script = """
import os, signal, torch
torch.set_num_threads(2)
ids = torch.arange(1_000_000).flip(0) % 1000
if os.fork() == 0:
    signal.alarm(60)
    import tiga
    print(tiga.Graph.from_coo(ids, ids).num_edges, flush=True)
    os._exit(0)
assert os.wait()[1] == 0
"""
    assert run_python(script) == "1000000"


@pytest.mark.once
def test_ctrl_c_abandons_a_transposition():
    # The signal comes from a thread that can run only once the core has released the GIL.
    script = """
import signal, sys, threading, torch, tiga
torch.set_num_threads(1)
sources = torch.randint(1_000_000, (30_000_000,), dtype=torch.int32)
graph = tiga.Graph.from_csr([0, len(sources)], sources, num_src=1_000_000).transpose()
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.setswitchinterval(1000)
started = threading.Event()
threading.Thread(target=lambda: started.wait() and signal.raise_signal(signal.SIGINT)).start()
try:
    started.set()
    graph.csr_edge_ids()
except KeyboardInterrupt:
    print(graph.explain())
"""
    assert "CSR by destination: not built yet" in run_python(script)
