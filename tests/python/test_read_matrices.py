"""Matrix Market and METIS, and real files of every format."""

import os
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.sparse
import torch

import tiga as tg
from stored_files import assert_same_graph

pytestmark = pytest.mark.once

SYMMETRIC = "%%MatrixMarket matrix coordinate real symmetric\n3 3 3\n1 1 2\n2 1 -1\n3 3 5\n"


class Product(tg.MessagePassing):
    def edge(self, src, dst, edge):
        return edge.weight * src.x


@pytest.fixture
def read(tmp_path):
    def read_both(name, contents=None, **options):
        path = tmp_path / name
        if contents is not None:
            path.write_text(contents)
        graph = tg.read(path, **options)
        tg.convert(path, tmp_path / "stored", memory="2MiB", overwrite=True, **options)
        assert_same_graph(tg.load(tmp_path / "stored", verify=True), graph)
        return graph

    return read_both


@pytest.fixture
def data():
    if "TIGA_TEST_DATA" not in os.environ:
        pytest.skip("TIGA_TEST_DATA does not name the folder of public graphs")
    return Path(os.environ["TIGA_TEST_DATA"]).absolute()


def dense(graph):
    matrix = np.zeros((graph.num_dst, graph.num_src))
    src, dst = graph.edges()
    np.add.at(matrix, (dst.numpy(), src.numpy()), graph.edata["weight"].numpy())
    return matrix


def test_a_symmetric_diagonal_is_not_doubled(read):
    graph = read("any.name", SYMMETRIC)
    assert graph.num_edges == 4
    x = torch.tensor([1.0, 2.0, 3.0])
    assert Product()(graph=graph, src={"x": x}, edge=graph.edata).tolist() == [0, -1, 15]


@pytest.mark.parametrize("symmetry", ["general", "symmetric", "skew-symmetric"])
@pytest.mark.parametrize("field", ["real", "integer", "pattern"])
@pytest.mark.parametrize("form", [scipy.sparse.coo_array, np.asarray])
def test_what_scipy_writes(read, tmp_path, form, field, symmetry):
    rng = np.random.default_rng(0)
    matrix = rng.integers(-2, 3, size=(60, 70 if symmetry == "general" else 60))
    matrix = matrix * rng.random(matrix.shape) if field == "real" else matrix
    if symmetry != "general":
        matrix = matrix + (matrix.T if symmetry == "symmetric" else -matrix.T)
    field = "real" if field == "pattern" and form is np.asarray else field
    scipy.io.mmwrite(tmp_path / "a.mtx", form(matrix), field=field, symmetry=symmetry)
    graph = read("a.mtx")
    assert np.array_equal(
        dense(graph), scipy.sparse.coo_array(scipy.io.mmread(tmp_path / "a.mtx")).toarray()
    )
    assert graph.num_edges == np.count_nonzero(matrix)
    assert graph.edata["weight"].dtype == (torch.int64 if field == "integer" else torch.float64)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("real", "complex", "line 1: .* should be %%MatrixMarket matrix"),
        ("3 3 3", "3 3", "line 2: '3 3' should be the numbers of rows and columns, and of entries"),
        ("3 3 3", "3 4 3", "line 2: a symmetric matrix must be square"),
        ("3 3 3", "3 3 2", "line 5: this is one more than the 2 entries"),
        ("3 3 3", f"3 3 {10**15}", "line 2: .* but the file ends after 3"),
        ("3 3 5", "4 3 5", "line 5: the index '4' is not an integer from 1 to 3"),
        ("2 1 -1", "2 0 -1", "line 4: the index '0'"),
        ("3 3 5", "3 3", "line 5: '3 3' has 2 values"),
        ("3 3 5", "3 3 five", "line 5: the value 'five' is not a number"),
        ("3 3 5", "1 2 -1", "line 5: .* lists one triangle"),
        ("symmetric", "skew-symmetric", "line 3: .* has a value on the diagonal"),
    ],
)
def test_faulty_matrices(read, old, new, message):
    with pytest.raises(ValueError, match=f"a.mtx, {message}"):
        read("a.mtx", SYMMETRIC.replace(old, new))


def test_an_absurd_matrix_and_a_misplaced_option(read):
    with pytest.raises(MemoryError, match="a.mtx: .* 1000000000000000, .*correct the sizes"):
        read("a.mtx", SYMMETRIC.replace("3 3 3", f"{10**15} {10**15} 3"))
    with pytest.raises(ValueError, match="relabel is for edge lists, but .* is a Matrix Market"):
        read("a.mtx", SYMMETRIC, relabel=True)


@pytest.mark.parametrize(
    ("symmetry", "value"), [("general", "0xffffffffffffffff"), ("skew-symmetric", -(2**63))]
)
def test_an_integer_never_wraps_around(read, symmetry, value):
    with pytest.raises(ValueError, match=f"line 3: .*'{value}' is not a 64-bit integer"):
        read("a.mtx", f"%%MatrixMarket matrix coordinate integer {symmetry}\n2 2 1\n2 1 {value}")


@pytest.mark.parametrize("flags", ["", "0", "1", "001", "10", "011", "100", "111", "11 2"])
def test_metis_flags(read, flags):
    code, _, count = flags.partition(" ")
    sized, weighted, valued = (digit == "1" for digit in code.zfill(3))
    weights = torch.arange(5 * int(count or 1)).view(5, -1)
    lines = ["% a path 1 - 3 - 4, and two lone nodes", f"5 2 {flags}"]
    for node, neighbours in enumerate([[3], [], [1, 4], [3], []]):
        words = [9 - node] * sized + weights[node].tolist() * weighted
        words += [word for other in neighbours for word in [other, other + node][: 1 + valued]]
        lines += [" " + "  ".join(map(str, words)), "% between"]
    graph = read("a.graph", "\r\n".join(lines))
    assert [ids.tolist() for ids in graph.edges()] == [[2, 0, 3, 2], [0, 2, 2, 3]]
    assert graph.num_dst == 5
    expected = {"size": 9 - torch.arange(5)} if sized else {}
    torch.testing.assert_close(
        dict(graph.ndata), expected | ({"weight": weights.squeeze(1)} if weighted else {})
    )
    assert [values.tolist() for values in graph.edata.values()] == [[3, 3, 6, 6]] * valued


@pytest.mark.parametrize("end", ["", "\n\n", "\n\n\n\n\n"])
def test_metis_blank_lines_at_the_end(read, end):
    assert read("a.txt", "3 1\n2\n1" + end, format="metis").in_degree().tolist() == [1, 1, 0]


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("2 1 2\n2\n1\n", "line 1: METIS has no such flags as 2"),
        ("2 1\n2\n3\n", "line 3: the neighbour 3 is not from 1 to 2"),
        ("2 1\n2\n% c\nx\n", "line 4: 'x' is not an integer"),
        ("2 1 1\n2 5\n1\n", "line 3: the flags in line 1 call for more values"),
        ("2 1\n2\n1\n1\n", "line 4: there are only 2 nodes"),
        ("3 2\n2\n1\n", "line 1: 3 nodes should list 4 neighbours, .* but 2 list 2"),
        ("3 1\n2\n3\n", "line 1: a node lists a neighbour that does not list it"),
        ("0 1\n1 2\n", "line 2: .*format='edges'"),
    ],
)
def test_faulty_metis(read, contents, message):
    with pytest.raises(ValueError, match=f"a.graph, {message}"):
        read("a.graph", contents)


@pytest.mark.parametrize("name", ["494_bus", "karate", "lpi_galenet", "rza", "west0067"])
def test_public_matrices(read, data, name):
    path = data / "mtx" / f"{name}.mtx"
    graph, matrix = read(path), scipy.io.mmread(path)
    assert graph.num_edges == matrix.nnz
    assert np.array_equal(dense(graph), matrix.toarray())


@pytest.mark.parametrize(
    ("name", "delimiter", "edges"),
    [("soc-Slashdot0902.txt.gz", None, 948_464), ("MUTAG/MUTAG_A.txt", ",", 7442)],
)
def test_public_edge_lists(read, data, name, delimiter, edges):
    graph = read(data / name)
    assert graph.num_edges == edges
    assert np.array_equal(
        torch.stack(graph.edges(), 1), np.loadtxt(data / name, delimiter=delimiter)
    )


def test_public_mesh(read, data):
    graph, lines = read(data / "4elt.graph"), (data / "4elt.graph").read_text().splitlines()[1:]
    assert (graph.num_dst, graph.num_edges) == (15_606, 2 * 45_878)
    assert graph.in_degree().tolist() == [len(line.split()) for line in lines]
    assert graph.edges()[0].tolist() == [int(word) - 1 for line in lines for word in line.split()]
