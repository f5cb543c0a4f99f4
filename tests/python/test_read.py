"""tg.read and tg.convert of edge lists, as people save them."""

import gzip
import os
import sys
import threading

import numpy as np
import pytest
import torch

import tiga as tg
from stored_files import assert_same_graph

pytestmark = pytest.mark.once

EDGES = [(0, 1, 0.5), (2, 0, -1.25), (1, 2, 3.0), (2, 10, 0.1)]
NAMED = [("Zoë", "Åsa Li"), ("Åsa Li", "NA"), ("NA", "Zoë"), ("Zoë", "O'Neil")]


@pytest.fixture
def read(tmp_path):
    """Reads a file with these contents, and checks that converting it gives the same graph."""

    def read_both(contents, **options):
        path = tmp_path / "edges.csv"
        path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        graph = tg.read(path, **options)
        tg.convert(path, tmp_path / "stored", memory="1MiB", overwrite=True, **options)
        assert_same_graph(tg.load(tmp_path / "stored", verify=True), graph)
        return graph

    return read_both


def rows_of(graph):
    ends = [ids.tolist() for ids in graph.edges()]
    if graph.node_names is not None:
        ends = [[graph.node_names[node] for node in end] for end in ends]
    return list(zip(*ends, *(values.tolist() for values in graph.edata.values()), strict=True))


def written(form, rows=EDGES):
    return "".join(form.format(*row, n=n) + "\n" for n, row in enumerate(rows))


CLEAN = written("{},{},{}")
FORMS = {
    "commas": CLEAN,
    "tabs": written("{}\t{}\t{}"),
    "spaces": written("{} {} {}"),
    "aligned": written("  {:4} {:4} {:8} "),
    "tabs and spaces": written("{} \t{} {}"),
    "bars": written("{} | {} | {}"),
    "padded": written(" {} , {} , {} "),
    "quoted": written('"{}","{}","{}"'),
    "quoted and padded": written('"{}", "{}" , "{}"'),
    "quoted with spaces": written('"{}" "{}" {}'),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.strip(),
    "byte-order mark": "\ufeff" + CLEAN,
    "joined files with byte-order marks": written("\ufeff{},{},{}"),
    "gzip": gzip.compress(CLEAN.encode()),
    "comments": "# Nodes: 11\n% 1,2,3\n" + written("{},{},{} # é\n#1,2,3"),
    "a very long comment": f"# {'x' * 200_000}\n" + CLEAN,
    "blank rows": "\n,,\n" + written("{},{},{}\n \n,,"),
    "margins": written(",{},{},{},,"),
    "known header": "source,target,weight\n" + CLEAN,
    "any header": "Départ,Arrivée,Coût 2024\n" + CLEAN,
    "title": "Roads of 2024\n\nA,B,C\n" + CLEAN,
    "padded title": "Roads,,\nExported:,2024-01-05,\n,,\nfrom,to,km\n" + CLEAN,
    "title as wide as a row": "Our road network\ni j km\n" + written("{} {} {}"),
    "title with commas": "Roads, by county, 2024\na,b,c\n" + CLEAN,
    "underlined header": "from to km\n---- -- --\n" + written("{} {} {}"),
    "qualified names": "km,toStation,fromStation\n" + written("{2},{1},{0}"),
    "only the weight known": "weight,a,b\n" + written("{2},{0},{1}"),
    "more after the weight": "a,b,weight,time\n" + written("{},{},{},{n}"),
    "text under unknown names": "a,b,kind,km\n" + written("{},{},road,{}"),
    "pandas index and positions": ",0,1,2\n" + written("{n},{},{},{}"),
    "numbered under a hash": "#,a,b,c\n" + written("{n},{},{},{}"),
    "title alone": "All the roads in our town\n" + written("{} {} {}"),
    "separator line": "sep=;\n" + written("{};{};{}"),
    "decimal commas": "a;b;c\n" + written("{};{};{}").replace(".", ","),
    "decimal commas with spaces": written("{} {} {}").replace(".", ","),
    "quoted decimal commas": written('{},{},"{}"').replace(".", ","),
    "float ids": written("{:.1f},{:.2f},{}"),
    "savetxt": written("{:.18e} {:.18e} {:.18e}"),
    "signs": written("{:+},{:+},{:+}"),
    "reordered": "Weight,Target,Source\n" + written("{2},{1},{0}"),
    "an unknown weight first": "km,from,to\n" + written("{2},{0},{1}"),
    "pandas index and known names": ",from,to,km\n" + written("{n},{},{},{}"),
    "typeset minus": CLEAN.replace("-", "\u2212"),
    "reordered in a comment": "# ToNodeId FromNodeId w\n" + written("{1} {0} {2}"),
    "pandas index": ",a,b,c\n" + written("{n},{},{},{}"),
    "R row names": '"from" "to" "km"\n' + written('"{n}" {} {} {}'),
    "gephi": "Source,Target,Type,Id,Label,Weight\n" + written("{},{},Directed,{n},,{}"),
    "notes over two lines": "src,dst,km,note\n" + written('{},{},{},"one\n# two"'),
}


@pytest.mark.parametrize("form", FORMS)
def test_forms_of_one_graph(read, form):
    graph = read(FORMS[form])
    assert rows_of(graph) == EDGES
    assert (graph.num_src, graph.num_dst, graph.node_names) == (11, 11, None)


@pytest.mark.parametrize(
    "contents",
    [
        written("{},{}", NAMED),
        written("{}\t{}", NAMED),
        written("{},{}", NAMED).replace("ë", "e\u0308", 1),
        written('"{}" "{}"', NAMED),
        "Friends, class of 2020\nsource,target\n" + written("{},{}", NAMED),
        "from_person,to_person\n" + written("{},{}", NAMED),
        "| from | to |\n|---|---|\n" + written("| {} | {} |", NAMED),
        "Friends\n# of mine\nfrom;to\n" + written("{} ; {}\n", NAMED),
    ],
)
def test_names_are_numbered_as_they_come(read, contents):
    graph = read(contents)
    assert graph.node_names == ["Zoë", "Åsa Li", "NA", "O'Neil"]
    assert rows_of(graph) == NAMED


def test_networkx_edges_without_attributes(read):
    assert rows_of(read("0 1 {}\n1 2 {}\n")) == [(0, 1), (1, 2)]


def test_addresses_are_names(read):
    assert read("from,to\n10.0.0.1,10.0.0.2\n").node_names == ["10.0.0.1", "10.0.0.2"]


def test_relabelled_integers_keep_their_order(read):
    graph = read(f"{2**63 - 1} -5\n7 {2**63 - 1}\n", relabel=True)
    assert graph.node_names == graph.transpose().node_names == [-5, 7, 2**63 - 1]
    assert [ids.tolist() for ids in graph.edges()] == [[2, 1], [0, 2]]


@pytest.mark.parametrize("contents", ["", "\n\n", "# nothing\n", "source,target\n"])
def test_no_edges(read, contents):
    assert read(contents).num_dst == read(contents, relabel=True).num_edges == 0
    assert read(contents, num_nodes=4).num_dst == 4


def test_weights_are_exact_or_of_the_dtype_asked_for(read):
    assert rows_of(read("0 1 1700000001\n")) == [(0, 1, 1700000001)]
    assert read(CLEAN, dtype=torch.bfloat16).edata["weight"].dtype == torch.bfloat16


@pytest.mark.parametrize(
    ("contents", "message", "options", "rows"),
    [
        (
            "target,source\n0 1\n2 3\n",
            "line 1: 'target,source' names the columns, but is not divided",
            {"skiprows": 1, "columns": (1, 0)},
            [(1, 0), (3, 2)],
        ),
        ("'0','1'\n'1','0'\n", "single quotes", {"names": True}, [("'0'", "'1'"), ("'1'", "'0'")]),
        ("a,b\nc,d\n", "line 1: 'a,b' may be a header", {"header": True}, [("c", "d")]),
        ("a,b\n", "header=True or header=False", {"header": False}, [("a", "b")]),
        ("0 y\nA B\n1 2\n3 4\n", "line 1: .*skiprows=1", {"skiprows": 1}, [(1, 2), (3, 4)]),
        ("NA,NA\n1,2\n3,4\n", "line 1: .*lacks a number", {"skiprows": 1}, [(1, 2), (3, 4)]),
        ("0,1,2\na,b,5\n", "line 1: .*a header or", {"header": True}, [("a", "b", 5)]),
        ("x,y,2020\na,b,5\n", "line 1: .*a header or", {"header": True}, [("a", "b", 5)]),
        (
            "node1,node2\nnode3,node4\n",
            "line 1: .*a header or",
            {"header": False},
            [("node1", "node2"), ("node3", "node4")],
        ),
        ("year,a,b\n2020,1,2\n", "line 1: .*'year' may", {"columns": (1, 2)}, [(1, 2)]),
        ("No.,a,b\n1,1,2\n", "line 1: .*'No.' may", {"columns": (1, 2)}, [(1, 2)]),
        ("target,a\n1,2\n", "line 1: .*may not be first", {"columns": (1, 0)}, [(2, 1)]),
        (
            "from to\n1 2 5\n2 3 6\n",
            "line 2: the header has two names",
            {"columns": (0, 1, 2)},
            [(1, 2, 5), (2, 3, 6)],
        ),
        ("0,1,2,3\n", "line 1: there are 4 columns.*columns=", {"columns": (3, 0)}, [(3, 0)]),
        ("id,a,b\n0,1,2\n", "line 1: .*'id' may number", {"columns": ["a", "b"]}, [(1, 2)]),
        ("0 1 {7}\n", "line 1: the weight '.7.'.*columns=", {"columns": (0, 1)}, [(0, 1)]),
        ("0\t1\t1,234\n", "line 1: '1,234' .*decimal=','", {"decimal": ","}, [(0, 1, 1.234)]),
        ("0;1;1.234\n", "line 1: '1.234' .*decimal='.'", {"decimal": "."}, [(0, 1, 1.234)]),
        ("0;1.000\n", "line 1: '1.000' .*thousands", {"decimal": "."}, [(0, 1)]),
        ("a b 0,5\n", "in two ways; pass delimiter=", {"delimiter": " "}, [("a", "b", 0.5)]),
        ("0:1\n", "line 1: '0:1' has one value.*delimiter=", {"delimiter": ":"}, [(0, 1)]),
        (
            "0,1\n1,x\n",
            "line 2: the id 'x' .*names=True",
            {"names": True},
            [("0", "1"), ("1", "x")],
        ),
        ("0 -1\n", "line 1: the id '-1' is negative", {"relabel": True}, [(0, -1)]),
        ("u,v\n#a,b\nc,d\n", "line 2: .*comment", {"comment": ""}, [("#a", "b"), ("c", "d")]),
        ("u,v\nc,d\n#a,b\n", "line 3: .*comment='#'", {"comment": "#"}, [("c", "d")]),
        (b"u,v\na,\xe9\n", "not UTF-8 text.*encoding=", {"encoding": "cp1252"}, [("a", "é")]),
        ("0,1\n".encode("utf-16"), "encoding=", {"encoding": "utf-16"}, [(0, 1)]),
    ],
)
def test_an_option_settles_what_is_ambiguous(read, contents, message, options, rows):
    with pytest.raises(ValueError, match=f"edges.csv.*{message}"):
        read(contents)
    assert rows_of(read(contents, **options)) == rows


@pytest.mark.parametrize("place", [0, 1, 3, 2500])
@pytest.mark.parametrize(
    "line",
    ["7", "7,8", "7,8,9,10", "7,,1", "x,8,1", "1.5,8,1", "7,8,x", "#N/A,8,1", '"7,8,1', "7;8;1"],
)
def test_a_malformed_line_is_named_wherever_it_is(tmp_path, line, place):
    lines = ["# a comment", "", *["1,2,0.5"] * 2600]
    lines.insert(2 + place, line)
    path = tmp_path / "edges.csv"
    path.write_text("\n".join(lines))
    with pytest.raises(ValueError, match=f"edges.csv, line {3 + place}: "):
        tg.convert(path, tmp_path / "stored", memory="1MiB")
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("contents", "options", "kind", "message"),
    [
        ("u,v\na,b\nc,\n", {}, ValueError, "line 3: an end of the edge has no name"),
        ("u,v\na,b\nu,v\nc,d\n", {}, ValueError, "line 3: the header.* comes again"),
        ("a,b\nc,d,1\nd,e,2\n", {}, ValueError, "line 1: 'a,b' is neither a header nor an edge"),
        ("a,b,NA\nc,d,1\nd,e,2\n", {}, ValueError, "line 1: .* an edge that lacks a number"),
        ("a,b,far\nb,c,1\nc,d,2\n", {}, ValueError, "line 1: .* an edge that lacks a number"),
        ("Ours\nx,y\na,b\nb,c\n", {"header": True}, ValueError, "line 1: 'Ours' may be a title"),
        ("hot,cold\nup,down\nfrom,to\nin,out\n", {}, ValueError, "line 1: .* a title or an edge"),
        ("0,1.23457E+11\n", {"relabel": True}, ValueError, "line 1: .* may have been rounded"),
        ("0;1;0,5\n0;1;2,5\n0;1;1.5\n", {}, ValueError, "line 3: '1.5' has a point"),
        ("u,v,w\nn/a,1,1\n" + CLEAN, {}, ValueError, "line 2: the id 'n/a' is not"),
        ("u,v,w\nid,id,km\n" + CLEAN, {}, ValueError, "line 2: the id 'id' is not"),
        ("u,v,w\na,b,\nb,c,1\nc,a,2\n", {}, ValueError, "line 2: the weight '' is not"),
        ("0 5\n", {"num_nodes": 5}, ValueError, "line 1: the id '5' is not below num_nodes"),
        (f"0 {10**15}\n", {}, MemoryError, "edges.csv: .*1000000000000000.*relabel=True"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], {}, ValueError, "edges.csv is cut off"),
        (b"PK\x03\x04\0\0", {}, ValueError, "line 1: it has a NUL character"),
        (CLEAN, {"sep": ","}, TypeError, "there is no option 'sep'; use one of .*delimiter"),
        (CLEAN, {"header": 0}, TypeError, "header is 0; pass True or False"),
        (CLEAN, {"columns": (0, 0)}, ValueError, r"columns is \(0, 0\); pass \(source"),
        (CLEAN, {"columns": (0, 3)}, ValueError, "columns has 3, but there are 3 columns"),
        (CLEAN, {"columns": ("a", "b")}, ValueError, "columns has 'a', but there is no header"),
        (CLEAN, {"encoding": "klingon"}, ValueError, "encoding is 'klingon'"),
    ],
)
def test_refusals(read, contents, options, kind, message):
    with pytest.raises(kind, match=message):
        read(contents, **options)


@pytest.mark.parametrize("seed", range(6))
def test_random_files_of_many_blocks_and_runs(read, seed):
    rng = np.random.default_rng(seed)
    count = 25_000 if seed == 0 else 2000
    ids = rng.integers(500, size=(2, count)) * (1 if seed % 3 == 0 else 10**12)
    ends = [[f"n {node}" for node in end] for end in ids] if seed % 3 == 2 else ids.tolist()
    rows = list(zip(*ends, rng.normal(size=count).tolist(), strict=True))
    delimiter = rng.choice([",", "\t", ";"])
    forms = ["{}|{}|{}"] * 500 + ['"{}"|"{}"|{}', "{} | {} | {}\n", "# note\n{}|{}|{}"]
    text = "".join(written(forms[rng.integers(len(forms))], [row]) for row in rows)
    assert rows_of(read(text.replace("|", delimiter), relabel=seed % 3 == 1)) == rows


def test_a_pipe_can_be_read(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=[CLEAN], daemon=True).start()
    assert rows_of(tg.read(pipe)) == EDGES


def test_what_convert_refuses(tmp_path):
    source, path = tmp_path / "edges.txt", tmp_path / "stored"
    source.write_text(f"0 {10**15}\n")
    with pytest.raises(MemoryError, match="1000000000000001 nodes needs .*relabel=True"):
        tg.convert(source, path)
    with pytest.raises(ValueError, match="memory is '10kB', too little .* '1MiB' or more"):
        tg.convert(source, path, memory="10kB")
    with pytest.raises(ValueError, match="memory is 'lots'; pass a size"):
        tg.convert(source, path, memory="lots")
    with pytest.raises(ValueError, match="source and path are both"):
        tg.convert(source, source, overwrite=True)
    tg.convert(source, path, relabel=True)
    with pytest.raises(FileExistsError, match="overwrite=True"):
        tg.convert(source, path)
    with pytest.raises(ValueError, match="stored graph already; open it with tg.load"):
        tg.read(path)


def test_a_missing_dependency_names_its_extra(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(ModuleNotFoundError, match=r'needs pyarrow; .* "tiga\[files\]"'):
        read(CLEAN)


def test_a_byte_order_mark_never_joins_two_numbers(read):
    with pytest.raises(ValueError, match=r"line 2: .*ufeff"):
        read("0,1,1\n0,1,1\ufeff2\n")
