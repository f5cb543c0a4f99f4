// Lists a window of an implicit graph: `rows` rows from `first` on, with positions that count from
// 0. `ids`, `taps` and `offsets` are filled only if they are there.

using DeviceRule = tiga::Rule<i64>;

__device__ inline void list_starts(const i64* starts, i64 first, i64 rows, Ids to) {
  for_each(rows + 1, [&](i64 i) { to.set(i, starts[first + i] - starts[first]); });
}

extern "C" __global__ void list_ranges(const i64* starts, const i64* given_starts,
                                       const i64* firsts, const i64* given_firsts, i64 is_given,
                                       i64 first, i64 rows, Ids to_starts, Ids neighbours,
                                       Ids ids) {
  const DeviceRule rule{starts, given_starts, firsts, given_firsts, nullptr, nullptr, 0,
                        0,      is_given};
  list_starts(starts, first, rows, to_starts);
  for_each(starts[first + rows] - starts[first], [&](i64 i) {
    const i64 position = starts[first] + i;
    const i64 row =
        partition_point(first, first + rows, [&](i64 r) { return starts[r + 1] <= position; });
    const i64 neighbour = firsts[row] + position - starts[row];
    neighbours.set(i, neighbour);
    if (ids.data != nullptr) ids.set(i, rule.id_between(row, neighbour));
  });
}

template <typename Index>
__device__ i64 list_row(const DeviceRule& rule, i64 row, i64 position, Ids neighbours, Ids ids,
                        Ids taps) {
  const auto at = [&](Ids list) {
    return list.data == nullptr ? nullptr : static_cast<Index*>(list.data) + position;
  };
  return rule.list(row, at(neighbours), at(ids), at(taps));
}

extern "C" __global__ void list_stencil(const i64* starts, const i64* given_starts, const i64* grid,
                                        const i64* table, i64 axes, i64 count, i64 is_given,
                                        i64 first, i64 rows, Ids to_starts, Ids neighbours, Ids ids,
                                        Ids taps, i64* offsets) {
  const DeviceRule rule{starts, given_starts, nullptr, nullptr, grid, table, axes, count, is_given};
  list_starts(starts, first, rows, to_starts);
  for_each(rows, [&](i64 i) {
    const i64 position = starts[first + i] - starts[first];
    const i64 length = neighbours.is_wide
                           ? list_row<i64>(rule, first + i, position, neighbours, ids, taps)
                           : list_row<i32>(rule, first + i, position, neighbours, ids, taps);
    for (i64 edge = position; offsets != nullptr && edge < position + length; ++edge) {
      for (i64 axis = 0; axis < axes; ++axis)
        offsets[edge * axes + axis] = table[taps[edge] * axes + axis];
    }
  });
}
