"""tg.save and tg.load: round trips, the format as specified, and what survives a failure."""

import copy
import errno
import os
import pickle
import resource
import signal
from pathlib import Path

import numpy as np
import pytest
import torch

import tiga as tg
from stored_files import assert_same_graph, encode, topology

SRC, DST = [2, 0, 1, 0, 2], [1, 0, 1, 2, 0]
DTYPES = [torch.bool, torch.uint8, torch.int16, torch.int64, torch.bfloat16, torch.complex64]


class Weighted(tg.MessagePassing):
    def edge(self, src, dst, edge):
        return edge.w * src.x


@pytest.fixture
def path(tmp_path):
    return tmp_path / "graph.tiga"


def small():
    graph = tg.Graph.from_coo(SRC, DST)
    graph.edata["w"] = torch.arange(1.0, 6.0)
    return graph


def random_graph(seed):
    rng = np.random.default_rng(seed)
    num_src, num_dst = (int(n) for n in rng.choice([0, 1, 7, 300], 2))
    edges = int(rng.choice([0, 1, 50, 40_000])) if num_src and num_dst else 0
    src, dst = rng.integers(max(num_src, 1), size=edges), rng.integers(max(num_dst, 1), size=edges)
    graph = tg.Graph.from_coo(
        src,
        np.sort(dst) if seed % 3 == 0 else dst,
        num_src=num_src,
        num_dst=num_dst,
        _wide_indices=seed % 4 == 0,
    )
    dicts = [(graph.srcdata, [num_src]), (graph.dstdata, [num_dst]), (graph.edata, [edges])]
    for fields, rows in [*dicts, (graph.gdata, [])]:
        for name in ["x", "../é \n", ""][: rng.integers(4)]:
            values = rng.integers(100, size=[*rows, *rng.integers(4, size=rng.integers(3))])
            fields[name] = torch.tensor(values).to(DTYPES[rng.integers(len(DTYPES))])
    return graph.transpose() if seed % 2 else graph


@pytest.mark.parametrize("seed", range(40))
def test_round_trip(seed, path):
    graph = random_graph(seed)
    tg.save(graph, path)
    loaded = tg.load(path, verify=seed % 5 < 2)
    assert torch.equal(loaded.in_degree(), graph.in_degree())
    assert torch.equal(loaded.out_degree(), graph.out_degree())
    assert_same_graph(loaded, graph)


def test_kernels_and_gradients_run_on_the_mapped_arrays(path):
    generator = torch.Generator().manual_seed(0)
    src, dst = torch.randint(50, (2, 30_000), generator=generator)
    dst[::3] = 7  # a row that is cut into pieces
    x, w = (torch.randn(n, 1, dtype=torch.float64, generator=generator) for n in (50, len(src)))
    tg.save(tg.Graph.from_coo(src, dst), path, fields={"src": {"x": x}, "edge": {"w": w}})
    graph = tg.Graph.open(path)
    leaves = [graph.srcdata["x"].requires_grad_(), graph.edata["w"].requires_grad_()]
    result = Weighted()(graph=graph, src=graph.fields("src"), edge=graph.fields("edge"))
    expected = torch.zeros_like(x).index_add(0, dst, w.requires_grad_() * x.requires_grad_()[src])
    torch.testing.assert_close(result, expected)
    torch.testing.assert_close(
        torch.autograd.grad(result.square().sum(), leaves),
        torch.autograd.grad(expected.square().sum(), [x, w]),
    )


def test_the_file_is_what_the_specification_says(path):
    src, dst = np.random.default_rng(0).integers(9, size=(2, 20_001))
    graph = tg.Graph.from_coo(src, dst)
    fields = {("gdata", "n" * size): np.arange(size, dtype=np.int8) for size in range(1, 8)}
    graph.gdata = {name: torch.from_numpy(array) for (_, name), array in fields.items()}
    tg.save(graph, path)
    assert path.read_bytes() == encode((9, 9, len(src)), topology(src, dst, 9, 9) | fields)


def test_a_file_of_version_1_opens():
    graph = tg.load(Path(__file__).parent / "data" / "version1.tiga", verify=True)
    assert [ids.tolist() for ids in graph.edges()] == [SRC, DST]
    assert graph.node_names == ["Zoë", "Åsa", "李"]
    assert graph.edata["w"].tolist() == [1, 2, 3, 4, 5]
    assert graph.ndata["x"].tolist() == [[0, 1], [2, 3], [4, 5]]
    assert graph.srcdata["flag"].tolist() == [True, False, True]
    assert graph.dstdata["half"].dtype == torch.bfloat16
    assert graph.gdata["label"].item() == 7
    assert graph.num_of_nodes().tolist() == [[0], [3]]


def test_a_batch_keeps_its_members(path):
    members = [tg.Graph.from_edge_index([[0], [2]], 3), tg.Graph.from_edge_index([[], []], 2)]
    tg.save(tg.batch(members, pad_nodes=6), path)
    for batch in (
        tg.load(path),
        pickle.loads(pickle.dumps(tg.load(path))),
        tg.load(path).to("cpu"),
    ):
        assert batch.num_of_nodes().flatten().tolist() == [3, 2, 1]
        assert batch.graph_mask.tolist() == [True, True, False]
        for actual, expected in zip(batch.unbatch(), members, strict=True):
            assert_same_graph(actual, expected)


def test_views_are_stored_as_their_values(path):
    graph, base = small(), torch.arange(30.0).view(5, 6)
    graph.edata = {
        "strided": base[:, 1::2],
        "offset": base.flatten()[25:],
        "expanded": torch.ones(1).expand(5),
        "negated": torch.complex(base, base).conj().imag,
        "learned": torch.nn.Parameter(base.clone()),
    }
    graph.gdata = {"one": base[2, ::6], "scalar": base[1, 1]}
    tg.save(graph, path)
    assert_same_graph(tg.load(path), graph)


def test_fields_join_the_dicts_of_the_file_alone(path):
    graph = small()
    tg.save(graph, path, fields={"edge": {"w": torch.zeros(5)}, "dst": {"b": torch.ones(3)}})
    loaded = tg.load(path)
    assert (loaded.edata["w"].sum(), loaded.dstdata["b"].sum()) == (0, 3)
    assert_same_graph(graph, small())


def test_writes_to_fields_never_reach_the_file(path):
    tg.save(small(), path)
    before, graph = path.read_bytes(), tg.load(path)
    graph.edata["w"].zero_()
    assert graph.in_degree().tolist() == [2, 2, 1]  # releases pages, but not those written to
    assert graph.edata["w"].sum() == 0
    assert path.read_bytes() == before
    assert_same_graph(tg.load(path), small())


def test_overwriting_leaves_open_graphs_valid(path):
    tg.save(small(), path)
    path.chmod(0o600)
    old = tg.load(path)
    with pytest.raises(FileExistsError, match="overwrite=True.*graph.tiga"):
        tg.save(old, path)
    link = path.with_name("link")
    link.symlink_to(path)
    tg.save(old.add_self_loops(), link, overwrite=True)
    assert_same_graph(old, small())
    assert tg.load(path).num_edges == 8
    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_loaded_graph_copies_and_pickles(path):
    tg.save(small(), path)
    graph = tg.load(path)
    path.unlink()
    assert "mapped from a file" in graph.explain()
    assert_same_graph(copy.deepcopy(graph), small())
    assert_same_graph(pickle.loads(pickle.dumps(graph)), small())


def write_by_save(path):
    tg.save(tg.Graph.from_coo([0] * 9000, [0] * 9000), path, overwrite=True)


def write_by_convert(path):
    source = path.parent.with_suffix(".txt")
    source.write_text("0 0\n" * 9000)
    tg.convert(source, path, overwrite=True)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("write", [write_by_save, write_by_convert])
@pytest.mark.parametrize("killed", [False, True], ids=["full disk", "killed"])
def test_a_failed_write_leaves_the_old_file_and_nothing_else(path, write, killed):
    tg.save(small(), path)
    if (child := os.fork()) == 0:
        try:
            signal.signal(signal.SIGXFSZ, signal.SIG_DFL if killed else signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            resource.setrlimit(resource.RLIMIT_FSIZE, (73_000, 73_000))
            write(path)
        except OSError as error:
            os._exit(error.errno if error.filename == str(path) else 1)
        finally:
            os._exit(0)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status == (-signal.SIGXFSZ if killed else errno.EFBIG)
    assert list(path.parent.iterdir()) == [path]
    assert_same_graph(tg.load(path, verify=True), small())


@pytest.mark.parametrize(
    ("fields", "kind", "message"),
    [
        ({"node": {}}, ValueError, "fields has the key 'node'; use 'src'"),
        ({"src": torch.ones(3)}, TypeError, r"fields\['src'\] is a Tensor; pass a dict"),
        ({"edge": {"w": torch.ones(4)}}, ValueError, r"\(4,\), but the graph has 5 edges"),
        ({"src": {"x": torch.eye(3).to_sparse()}}, TypeError, "sparse.*store a dense one"),
        ({"src": {"\ud800": torch.ones(3)}}, ValueError, "not valid Unicode"),
        ({"src": {"x": torch.ones(1).expand(3, 10**13)}}, MemoryError, "a dense copy"),
    ],
)
def test_bad_fields(path, fields, kind, message):
    with pytest.raises(kind, match=message):
        tg.save(small(), path, fields=fields)
    assert not path.exists()


def test_bad_paths(tmp_path):
    with pytest.raises(FileNotFoundError, match="no/such"):
        tg.save(small(), tmp_path / "no/such")
    with pytest.raises(FileNotFoundError, match="absent"):
        tg.load(tmp_path / "absent")
    with pytest.raises(IsADirectoryError, match=tmp_path.name):
        tg.save(small(), tmp_path, overwrite=True)
    with pytest.raises(TypeError, match="graph is a .*Path; pass a tg.Graph, and then the path"):
        tg.save(tmp_path, small())
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(ValueError, match="pipe is a pipe or a device"):
        tg.load(tmp_path / "pipe")
