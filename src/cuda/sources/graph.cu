// Checking, grouping and listing edges. The only atomics are on integers, whose order cannot show.

// Compares as unsigned, so that a negative id is the largest of all. `found` begins as all ones,
// and gets the least of: the complement of an id, a position whose id is `bound` or more, and a
// position whose id is less than the one before.
extern "C" __global__ void survey(Ids ids, i64 size, u64 bound, u64* found) {
  u64 least[3] = {~0ULL, ~0ULL, ~0ULL};
  for_each(size, [&](i64 i) {
    const i64 id = ids[i];
    least[0] = tiga::min(least[0], ~u64(id));
    if (u64(id) >= bound) least[1] = tiga::min(least[1], u64(i));
    if (i > 0 && id < ids[i - 1]) least[2] = tiga::min(least[2], u64(i));
  });
  for (int k = 0; k < 3; ++k) {
    for (int distance = 1; distance < 32; distance *= 2)
      least[k] = tiga::min(least[k], exchange(-1, least[k], distance));
    if (threadIdx.x % 32 == 0 && least[k] != ~0ULL) atomicMin(found + k, least[k]);
  }
}

// Ids that are not there stand for 0, 1, 2, ...
__device__ inline i64 id_at(Ids ids, i64 i) { return ids.data != nullptr ? ids[i] : i; }

extern "C" __global__ void take(Ids from, Ids order, i64 size, Ids to) {
  for_each(size, [&](i64 i) { to.set(i, id_at(from, id_at(order, i))); });
}

extern "C" __global__ void find_offsets(Ids keys, Ids order, i64 edges, i64 rows, Ids offsets) {
  for_each(rows + 1, [&](i64 row) {
    offsets.set(row, partition_point(0, edges, [&](i64 i) { return keys[id_at(order, i)] < row; }));
  });
}

__device__ inline i64 row_at(Ids offsets, i64 rows, i64 position) {
  return partition_point(0, rows, [&](i64 row) { return offsets[row + 1] <= position; });
}

extern "C" __global__ void list_edges(Ids offsets, Ids neighbours, Ids edge_ids, i64 rows,
                                      i64 edges, Ids to_rows, Ids to_neighbours) {
  for_each(edges, [&](i64 position) {
    const i64 edge = id_at(edge_ids, position);
    to_rows.set(edge, row_at(offsets, rows, position));
    to_neighbours.set(edge, neighbours[position]);
  });
}

extern "C" __global__ void row_lengths(Ids offsets, Ids chosen, i64 count, Ids lengths) {
  for_each(count, [&](i64 i) {
    const i64 row = id_at(chosen, i);
    lengths.set(i, offsets[row + 1] - offsets[row]);
  });
}

extern "C" __global__ void count_occurrences(Ids ids, i64 size, u64* counts) {
  for_each(size, [&](i64 i) { atomicAdd(counts + ids[i], 1ULL); });
}

// The edges of the chosen rows, whose lengths have the running totals `ends`.
extern "C" __global__ void select_rows(Ids offsets, Ids neighbours, Ids edge_ids, Ids chosen,
                                       Ids ends, i64 count, i64 edges, Ids to_neighbours,
                                       Ids to_rows, Ids to_ids) {
  for_each(edges, [&](i64 slot) {
    const i64 i = partition_point(0, count, [&](i64 k) { return ends[k] <= slot; });
    const i64 position = offsets[chosen[i] + 1] - (ends[i] - slot);
    to_neighbours.set(slot, neighbours[position]);
    to_rows.set(slot, chosen[i]);
    to_ids.set(slot, id_at(edge_ids, position));
  });
}

// Lay the rows end to end, each with one more place than it has edges, and cut every 2^span_bits
// places. A cut moves back to the start of its row; but the last of several in one row moves to its
// end, and those between stay. So a work is either whole rows or a piece of one.
struct Cutter {
  Ids offsets;
  i64 rows, span_bits, whole_rows;

  struct Cut {
    i64 row, edge;
  };

  __device__ i64 place_of(i64 row) const { return offsets[row] + row; }
  __device__ i64 first_cut_from(i64 row) const { return -(-place_of(row) >> span_bits); }

  // Not inlined, so that the module compiles sooner.
  __device__ __noinline__ Cut cut(i64 number) const {
    const i64 place = number << span_bits;
    const i64 row = partition_point(0, rows, [&](i64 r) { return place_of(r + 1) <= place; });
    if (row == rows || whole_rows || number == first_cut_from(row)) return {row, offsets[row]};
    if (number + 1 == first_cut_from(row + 1)) return {row + 1, offsets[row + 1]};
    return {row, place - row};
  }

  // The pieces of the row that work `number` begins in, if the work is one of them, and otherwise
  // 0.
  __device__ i64 pieces(i64 number, i64 row) const {
    if (row == rows || whole_rows || number < first_cut_from(row)) return 0;
    const i64 count = first_cut_from(row + 1) - first_cut_from(row) - 1;
    return count > 1 ? count : 0;
  }
};

// `marks` gets a 1 for each work that is a piece, and after those for each that is a row's first.
extern "C" __global__ void mark_pieces(Ids offsets, i64 rows, i64 span_bits, i64 whole_rows,
                                       i64 works, Ids marks, u64* widest) {
  const Cutter cutter{offsets, rows, span_bits, whole_rows};
  for_each(works, [&](i64 number) {
    const Cutter::Cut begin = cutter.cut(number);
    const bool is_piece = cutter.pieces(number, begin.row) > 0;
    marks.set(number, is_piece);
    marks.set(works + number, is_piece && number == cutter.first_cut_from(begin.row));
    atomicMax(widest, u64(cutter.cut(number + 1).edge - begin.edge));
  });
}

// Writes a record for each work, and after those for each long row. `totals` are the marks' running
// totals. The fields are those of cuda/abi.h.
extern "C" __global__ void list_works(Ids offsets, i64 rows, i64 span_bits, i64 whole_rows,
                                      i64 works, Ids totals, Ids records) {
  const Cutter cutter{offsets, rows, span_bits, whole_rows};
  const auto write = [&](i64 record, const i64(&fields)[8]) {
    for (int k = 0; k < 8; ++k) records.set(8 * record + k, fields[k]);
  };
  for_each(works, [&](i64 number) {
    const Cutter::Cut begin = cutter.cut(number);
    const Cutter::Cut end = cutter.cut(number + 1);
    const i64 pieces = cutter.pieces(number, begin.row);
    const i64 piece = pieces > 0 ? totals[number] - 1 : -1;
    write(number, {begin.row, pieces > 0 ? begin.row + 1 : end.row, begin.edge, end.edge, piece});
    if (pieces > 0 && number == cutter.first_cut_from(begin.row)) {
      const i64 long_row = totals[works + number] - totals[works - 1] - 1;
      write(works + long_row,
            {begin.row, begin.row + 1, begin.edge, begin.edge, -1, piece, piece + pieces});
    }
  });
}
