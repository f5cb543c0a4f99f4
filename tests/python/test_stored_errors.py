"""Stored graphs that are cut off, altered, from a later release, or written wrongly."""

import numpy as np
import pytest
import torch

import tiga as tg
from stored_files import encode, topology

SRC, DST = [2, 0, 1, 0, 2], [1, 0, 1, 2, 0]
SIZES = (3, 3, 5)
GOOD = topology(SRC, DST, 3, 3) | {("edata", "w"): np.full(5, 1.5)}
ODD = ("edata", "\udcff")  # the byte FF


class Copy(tg.MessagePassing):
    def edge(self, src, dst, edge):
        return src.x


@pytest.fixture
def load(tmp_path):
    def load_bytes(data, **options):
        path = tmp_path / "bad.tiga"
        path.unlink(missing_ok=True)
        path.write_bytes(data)
        return tg.load(path, **options)

    return load_bytes


def ids(*values):
    return np.array(values, np.int32)


def names(text):
    """One byte for each node."""
    arrays = {"text": np.frombuffer(text, np.uint8), "offsets": np.arange(4)}
    return {("node_names", name): array for name, array in arrays.items()}


def in_two_cells(members):
    arrays = {
        "positions": np.zeros((3, 1)),
        "periodic": np.ones((2, 1, 1)),
        "shift": np.zeros((5, 1), np.int8),
        "batch": np.array(members),
    }
    return {("geometry", name): array for name, array in arrays.items()}


def test_a_cut_off_file_is_named(load):
    data = encode(SIZES, GOOD)
    for size in [*range(0, 80, 3), *range(80, len(data), 499), len(data) - 1]:
        with pytest.raises(ValueError, match=f"bad.tiga is cut off: it has {size} bytes"):
            load(data[:size])


def test_an_altered_topology_is_found_before_a_kernel_runs(load):
    data = encode(SIZES, GOOD)
    graph = load(data.replace(GOOD["by_dst", "neighbours"].tobytes(), ids(1, 1, 1, 1, 1).tobytes()))
    assert graph.num_edges == 5
    for _ in range(2):
        with pytest.raises(ValueError, match=r'bad.tiga is damaged: by_dst\["neighbours"\] fails'):
            Copy()(graph=graph, src={"x": torch.ones(3)})


def test_an_altered_field_is_found_by_verify(load):
    data = encode(SIZES, GOOD).replace(np.float64(1.5).tobytes(), np.float64(2).tobytes(), 1)
    with pytest.raises(ValueError, match=r'bad.tiga is damaged: edata\["w"\] fails its checksum'):
        load(data, verify=True)


@pytest.mark.parametrize(
    ("name", "values", "message"),
    [
        ("offsets", ids(0, 4, 2, 5), "does not rise from 0 to 5"),
        ("offsets", ids(0, 2, 4, 6), "does not rise from 0 to 5"),
        ("neighbours", ids(0, 2, 2, 3, 0), "holds 3, but its ids end at 2"),
        ("neighbours", ids(0, 2, 2, -1, 0), "holds 4294967295"),
        ("edge_ids", ids(1, 4, 0, 2, 5), "holds 5, but its ids end at 4"),
        ("edge_ids", ids(1, 4, 0, 2, 2), "does not hold each edge once"),
        ("edge_ids", ids(4, 1, 0, 2, 3), "does not rise along row 0"),
    ],
)
def test_wrong_arrays_with_right_checksums(load, name, values, message):
    graph = load(encode(SIZES, GOOD | {("by_dst", name): values}))
    with pytest.raises(ValueError, match=f"bad.tiga is damaged: by_dst.*{name}.*{message}"):
        graph.edges()


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"0 1\n1 2\n", "is not a stored graph; use tg.read"),
        (encode(SIZES, GOOD, version=2), "has format version 2, .*; upgrade Tiga"),
        (encode(SIZES, GOOD) + b"\n", r"has \d+ bytes instead of"),
        (encode((3, 3, 10**12), GOOD), "sizes call for .* which it does not have"),
        (encode((2**63, 3, 5), GOOD), "claims that num_src is 9223372036854775808"),
        (encode(SIZES, GOOD, shapes={("edata", "w"): (10**12,)}), "claims 8000000000000 bytes"),
        (encode(SIZES, GOOD, shapes={("edata", "w"): (0, 2**40, 2**40)}), "length of an axis"),
        (encode(SIZES, GOOD | {("edata", "w"): np.ones(4)}), r"edata\['w'\] has shape \(4,\)"),
        (encode(SIZES, GOOD | {("later", "x"): np.ones(4)}), "holds 'later', .*; upgrade Tiga"),
        (encode(SIZES, GOOD | {("gdata", "x"): np.array(["a"])}), "as 'str32', .*; upgrade Tiga"),
        (encode(SIZES, GOOD | {("by_src", "neighbours"): ids(0, 0, 0, 0, 0)}), "different edges"),
        (encode(SIZES, GOOD | {ODD: np.ones(5)}), "name is not UTF-8"),
        (encode(SIZES, GOOD | {ODD: np.ones(5)}, shapes={ODD: (10**9,)}), r'\\xff"\] claims'),
        (encode(SIZES, GOOD | names(b"ab\xff")), "has a name that is not UTF-8"),
        (encode(SIZES, GOOD | names("aë".encode())), "has a name that is not UTF-8"),
        (encode(SIZES, GOOD | names(b"abc") | {("node_names", "ids"): ids(7)}), "one name for"),
        (encode(SIZES, GOOD | in_two_cells([0, 1, 1]) | {("geometry", "x"): ids(7)}), "'x'"),
        (encode(SIZES, GOOD | {("batch", "members"): np.zeros(3)}), "batch is not the members"),
        (encode(SIZES, GOOD | in_two_cells([0, 1, 2])), "holds 2, but there is no such member"),
        (encode(SIZES, GOOD | in_two_cells([-1, 0, 1])), "holds -1, but there is no such member"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refused_files(load, data, message):
    with pytest.raises(ValueError, match=f"bad.tiga .*{message}"):
        load(data, verify=True)


def test_a_later_section_that_is_not_essential_is_skipped(load):
    graph = load(encode(SIZES, GOOD | {("later", "x"): np.array(["a"])}, flags=0), verify=True)
    assert graph.edges()[0].tolist() == SRC


def test_names_are_checked_when_they_are_read(load):
    graph = load(encode(SIZES, GOOD | {("node_names", "ids"): np.arange(2)}))
    with pytest.raises(ValueError, match="bad.tiga is damaged: node_names does not have one name"):
        _ = graph.node_names


@pytest.mark.parametrize("members", [[0, 0], [0, 0, 1], [5, 5, 5]])
def test_members_are_checked_when_they_are_read(load, members):
    arrays = {("batch", "members"): np.array(members), ("batch", "real"): np.ones(2, bool)}
    batch = load(encode(SIZES, GOOD | arrays))
    with pytest.raises(ValueError, match="bad.tiga is damaged: .*(member|ver_subgraph_idx)"):
        batch.num_of_nodes()
