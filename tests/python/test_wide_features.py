"""Wide values and huge fields, where code or offsets that grow carelessly would show."""

import pytest
import torch

import tiga as tg
from kernels import DST, GRAPH, SRC, assert_same_to_second_order, kernel_of, randn, summed


def check(function, *shape):
    kernel, x = kernel_of(lambda src, dst, edge: function(src.x * dst.x)), randn(4, *shape)
    actual = kernel(graph=GRAPH, ndata={"x": x})
    assert_same_to_second_order(actual, summed(function(x[SRC] * x[DST])), [x])
    return kernel


@pytest.mark.parametrize("shape", [(203,), (16,), (19, 3)])
def test_flip_needs_few_operations(shape):
    assert len(check(lambda x: x.flip(1), *shape).dataflow()) < 100


@pytest.mark.parametrize(
    ("places", "shape"),
    [(slice(None, None, 2), (203,)), (slice(1, None, 2), (8, 2)), (slice(2, 10, 3), (13,))],
)
def test_a_strided_write_needs_few_operations(places, shape):
    def interleaved(x):
        y = x.clone()
        y[:, places] = x[:, places].sin()
        return y

    assert len(check(interleaved, *shape).dataflow()) < 50


def test_slices_that_overlap_touch_or_cross_all_get_their_gradients():
    def pieces(x):
        parts = [x[:, 4:6], x[:, :2], x[:, 1:5], x[:, 2:3], x[:, :, 1:], x[:, :, :1], x]
        return torch.cat([part.flatten(1) * (i + 1) for i, part in enumerate(parts)], 1)

    check(pieces, 7, 3)


def test_a_long_index_list_is_refused_at_once():
    kernel = kernel_of(lambda src, dst, edge: src.x[:, list(range(1433))[::-1]])
    with pytest.raises(tg.UnsupportedError, match="1433 separate runs, and at most 256"):
        kernel(graph=GRAPH, src={"x": randn(4, 1433)})


def test_a_field_of_more_than_two_to_the_31_elements():
    rows = 2**21 + 2
    x = torch.empty(rows, 1024, dtype=torch.uint8)  # only the pages that are touched take memory
    x[0], x[-1] = 1, 7
    graph = tg.Graph.from_coo([rows - 1, 0, 0], [0, 1, 0], num_src=rows, num_dst=2)
    result = kernel_of(lambda src, dst, edge: src.x)(graph=graph, src={"x": x})
    assert result.tolist() == [[8] * 1024, [1] * 1024]


def test_short_rows_of_edge_fields_are_read_right_at_any_stride():
    """Rows that lie end to end are loaded several at once, but for the last few."""
    graph, generator = tg.Graph.from_csr([0, 20, 37], [0] * 37), torch.Generator().manual_seed(0)
    widths = {torch.int8: 3, torch.bool: 2, torch.float16: 4, torch.float64: 3}
    wider = [torch.randint(-2, 3, (37, 5), generator=generator).to(dtype) for dtype in widths]

    def message(src, dst, edge):
        features = (x.double() for name in "abcd" for x in edge[name].unbind(1))
        return sum(5**place * x for place, x in enumerate(features))

    kernel = kernel_of(message, reducer=tg.per_edge())
    for lay_out in (torch.Tensor.contiguous, torch.Tensor.detach):
        rows = [lay_out(x[:, :width]) for x, width in zip(wider, widths.values(), strict=True)]
        expected = torch.cat([x.double() for x in rows], 1) @ 5 ** torch.arange(12.0).double()
        assert torch.equal(kernel(graph=graph, edge=dict(zip("abcd", rows, strict=True))), expected)
