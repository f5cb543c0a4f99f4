// Searches, which follow tree.cu. A thread takes a query, and a warp's queries are neighbours on
// the curve, so they read the same nodes. The arithmetic is that of src/geometry.

struct Search {
  Tree queries, candidates;
  const i64* members;  // of the queries, by id
  i64 exclude_self;
};

struct Query {
  const Tree& tree;  // of the candidates
  const f64* point;
  const i32* offset;
  i64 id, first, end;  // its member's slots
  f64 head[3];         // the first coordinates, in registers

  __device__ Query(const Search& search, i64 slot) : tree(search.candidates) {
    const Tree& own = search.queries;
    point = own.points + slot * own.dims;
    offset = own.offsets != nullptr ? own.offsets + own.order[slot] * own.dims : nullptr;
    id = own.ids[slot];
    const i64 member = search.members != nullptr ? search.members[id] : 0;
    first = tree.starts[member];
    end = tree.starts[member + 1];
#pragma unroll
    for (int axis = 0; axis < 3; ++axis) head[axis] = axis < own.dims ? point[axis] : 0;
  }

  template <typename Step>
  __device__ f64 sum_squares(Step step) const {
    f64 sum = 0;
    const auto add = [&](f64 x) { sum += x * x; };
#pragma unroll
    for (int axis = 0; axis < 3; ++axis) {
      if (axis < tree.dims) add(step(axis, head[axis]));
    }
#pragma unroll 1
    for (int axis = 3; axis < tree.dims; ++axis) add(step(axis, point[axis]));
    return sum;
  }

  __device__ f64 to_slot(i64 slot) const {
    const f64* other = tree.points + slot * tree.dims;
    return sum_squares([&](int axis, f64 x) { return other[axis] - x; });
  }

  __device__ f64 to_node(u32 node) const {
    const f64* box = tree.boxes + 2 * tree.dims * node;
    return sum_squares([&](int axis, f64 x) {
      const f64 below = box[axis] - x, above = x - box[tree.dims + axis];
      return below > 0 ? below : above > 0 ? above : 0;
    });
  }

  __device__ i32 shift_to(i64 slot, i64 axis) const {
    return tree.offsets[tree.order[slot] * tree.dims + axis] - offset[axis];
  }

  __device__ bool is_itself(i64 slot) const {
    if (tree.ids[slot] != id) return false;
    for (i64 axis = 0; offset != nullptr && axis < tree.dims; ++axis) {
      if (shift_to(slot, axis) != 0) return false;
    }
    return true;
  }

  // Visits the member's slots below the nodes that `enters` accepts. `second(left)` says whether to
  // begin with the right child. In the place of a stack, a bit a level marks the siblings to come.
  template <typename Enters, typename Second, typename Visit>
  __device__ void walk(Enters enters, Second second, Visit visit) const {
    u32 node = 1, trail = 0, leaves = u32(tree.leaves);
    while (true) {
      const i64 low = (i64(node) * leaves - tree.leaves) * tree.leaf_points;
      const i64 high = tiga::min(low + leaves * tree.leaf_points, end);
      if (tiga::max(low, first) < high && enters(node)) {
        if (leaves > 1) {
          node = 2 * node + second(2 * node);
          trail = 2 * trail + 1;
          leaves /= 2;
          continue;
        }
#pragma unroll 1
        for (i64 slot = tiga::max(low, first); slot < high; ++slot) visit(slot);
      }
      if (trail == 0) return;
      for (; trail % 2 == 0; trail /= 2, node /= 2) leaves *= 2;
      node ^= 1;
      trail ^= 1;
    }
  }

  template <typename Visit>
  __device__ void for_each_within(f64 limit, bool exclude_self, Visit visit) const {
    walk([&](u32 node) { return to_node(node) <= limit; }, [](u32) { return false; },
         [&](i64 slot) {
           const f64 square = to_slot(slot);
           if (square <= limit && !(exclude_self && is_itself(slot))) visit(slot, square);
         });
  }
};

// A row for each edge, or none.
struct Shifts {
  void* data;
  i64 is_wide, width;

  __device__ i32 at(i64 edge, i64 axis) const {
    const i64 i = edge * width + axis;
    return is_wide ? static_cast<i32*>(data)[i] : static_cast<i8*>(data)[i];
  }
  __device__ void set(i64 edge, i64 axis, i32 shift) const {
    if (is_wide) {
      static_cast<i32*>(data)[edge * width + axis] = shift;
    } else {
      static_cast<i8*>(data)[edge * width + axis] = i8(shift);
    }
  }
};

// Adds up the degrees of `samples` queries.
extern "C" __global__ void sample_within(Search search, f64 limit, i64 samples, u64* total) {
  for_each(samples, [&](i64 sample) {
    u64 degree = 0;
    Query(search, sample * search.queries.count / samples)
        .for_each_within(limit, false, [&](i64, f64) { ++degree; });
    atomicAdd(total, degree);
  });
}

// A square above `certain` sets `is_uncertain`.
extern "C" __global__ void count_within(Search search, f64 limit, f64 certain, i64* degrees,
                                        u64* is_uncertain) {
  for_each(search.queries.count, [&](i64 slot) {
    const Query query(search, slot);
    i64 degree = 0;
    query.for_each_within(limit, search.exclude_self, [&](i64, f64 square) {
      ++degree;
      if (square > certain && !*is_uncertain) atomicMax(is_uncertain, 1ULL);
    });
    degrees[query.id] = degree;
  });
}

extern "C" __global__ void list_within(Search search, f64 limit, Ids offsets, Ids neighbours,
                                       Shifts shifts) {
  for_each(search.queries.count, [&](i64 slot) {
    const Query query(search, slot);
    i64 edge = offsets[query.id];
    query.for_each_within(limit, search.exclude_self, [&](i64 other, f64) {
      for (i64 axis = 0; axis < shifts.width; ++axis)
        shifts.set(edge, axis, query.shift_to(other, axis));
      neighbours.set(edge++, query.tree.ids[other]);
    });
  });
}

// The edges of an earlier search, at new points.
struct Listed {
  Points queries, candidates;
  Table cells;
  Ids offsets, neighbours;
  Shifts shifts;

  template <typename Visit>
  __device__ void for_each_within(i64 row, f64 limit, Visit visit) const {
    const f64* cell = cells.of(queries.member(row));
    for (i64 edge = offsets[row]; edge < offsets[row + 1]; ++edge) {
      const f64* source = candidates[neighbours[edge]];
      f64 sum = 0;
      for (i64 axis = 0; axis < queries.dims; ++axis) {
        f64 moved = 0;
        for (i64 i = 0; i < shifts.width; ++i)
          moved += shifts.at(edge, i) * cell[i * shifts.width + axis];
        const f64 step = (source[axis] - queries[row][axis]) + moved;
        sum += step * step;
      }
      if (sum <= limit) visit(edge);
    }
  }
};

extern "C" __global__ void count_listed(Listed listed, f64 limit, i64* degrees) {
  for_each(listed.queries.count, [&](i64 row) {
    i64 degree = 0;
    listed.for_each_within(row, limit, [&](i64) { ++degree; });
    degrees[row] = degree;
  });
}

extern "C" __global__ void copy_listed(Listed listed, f64 limit, Ids offsets, Ids neighbours,
                                       Shifts shifts) {
  for_each(listed.queries.count, [&](i64 row) {
    i64 next = offsets[row];
    listed.for_each_within(row, limit, [&](i64 edge) {
      for (i64 axis = 0; axis < shifts.width; ++axis)
        shifts.set(next, axis, listed.shifts.at(edge, axis));
      neighbours.set(next++, listed.neighbours[edge]);
    });
  });
}

extern "C" __global__ void count_nearest(Points queries, Points candidates, const i64* starts,
                                         i64 exclude_self, i64 k, i64* degrees) {
  for_each(queries.count, [&](i64 id) {
    const i64 member = queries.member(id);
    const bool has_self = exclude_self && id < candidates.count && candidates.member(id) == member;
    degrees[id] = tiga::min(k, starts[member + 1] - starts[member] - has_self);
  });
}

// Each row is kept sorted as it is filled. `squares` has a place for each edge.
extern "C" __global__ void list_nearest(Search search, Ids offsets, Ids neighbours, f64* squares) {
  for_each(search.queries.count, [&](i64 slot) {
    const Query query(search, slot);
    const i64 first = offsets[query.id], end = offsets[query.id + 1];
    if (first == end) return;
    i64 filled = first, worst_id = 0;
    f64 worst = bit_cast<f64>(0x7ffULL << 52);
    const auto may_improve = [&](f64 square, const i64* id) {
      return square < worst || (square == worst && *id < worst_id);
    };
    const auto insert = [&](i64 other) {
      const f64 square = query.to_slot(other);
      if (!may_improve(square, query.tree.ids + other)) return;
      const i64 id = query.tree.ids[other];
      if (search.exclude_self && id == query.id) return;
      filled = tiga::min(filled + 1, end);
      i64 edge = filled - 1;
      for (; edge > first; --edge) {
        const f64 before = squares[edge - 1];
        if (before < square || (before == square && neighbours[edge - 1] < id)) break;
        squares[edge] = before;
        neighbours.set(edge, neighbours[edge - 1]);
      }
      squares[edge] = square;
      neighbours.set(edge, id);
      if (filled < end) return;
      worst = squares[end - 1];
      worst_id = neighbours[end - 1];
    };
    // Boxes overlap, so between two that hold the query its own slot decides, where it has one.
    const bool is_one_set = search.queries.points == query.tree.points;
    const auto is_right_nearer = [&](u32 left) {
      const f64 to_left = query.to_node(left), to_right = query.to_node(left + 1);
      if (to_left != to_right || !is_one_set) return to_right < to_left;
      u32 own = u32(query.tree.leaves) + u32(slot) / u32(query.tree.leaf_points);
      while (own > left + 1 && own / 2 >= left) own /= 2;
      return worst > 0 && own == left + 1;
    };
    query.walk(
        [&](u32 node) { return may_improve(query.to_node(node), query.tree.least_ids + node); },
        is_right_nearer, insert);
  });
}
