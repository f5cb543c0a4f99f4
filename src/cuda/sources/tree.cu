// Periodic images, and a tree of boxes over points. The structs are those of cuda/tree.h.

struct Points {
  const f64* coordinates;
  const i64* members;
  i64 count, dims;

  __device__ const f64* operator[](i64 point) const { return coordinates + point * dims; }
  __device__ i64 member(i64 point) const { return members != nullptr ? members[point] : 0; }
};

// One row for all members, or one for each.
struct Table {
  const f64* rows;
  i64 stride;

  __device__ const f64* of(i64 member) const { return rows + member * stride; }
};

// The offsets along one row of a cell (see geometry/lattice.h): that which wraps the point into the
// cell, or all that the cutoff may reach.
struct Offsets {
  i64 low, count;
};
__device__ inline Offsets offsets_of(const f64* point, const f64* cell, i64 dims, i64 row,
                                     bool wraps) {
  const f64 margin = cell[2 * dims * dims + row];
  if (margin == 0) return {0, 1};
  f64 fraction = 0;
  for (i64 axis = 0; axis < dims; ++axis)
    fraction += point[axis] * cell[(dims + row) * dims + axis];
  const i64 low = -i64(floor(wraps ? fraction : fraction + margin));
  return {low, wraps ? 1 : i64(floor(1 + margin - fraction)) - low + 1};
}

extern "C" __global__ void count_images(Points points, Table cells, i64 wraps, i64* counts) {
  for_each(points.count, [&](i64 id) {
    const f64* cell = cells.of(points.member(id));
    i64 count = 1;
    for (i64 row = 0; row < points.dims; ++row)
      count *= offsets_of(points[id], cell, points.dims, row, wraps).count;
    counts[id] = count;
  });
}

// `ends` are the running totals of those counts.
extern "C" __global__ void write_images(Points points, Table cells, i64 wraps, const i64* ends,
                                        i64 images, f64* coordinates, i64* members, i64* sources,
                                        i32* offsets) {
  const i64 dims = points.dims;
  for_each(images, [&](i64 image) {
    const i64 id = partition_point(0, points.count, [&](i64 i) { return ends[i] <= image; });
    const f64* cell = cells.of(points.member(id));
    sources[image] = id;
    members[image] = points.member(id);
    u32 number = u32(ends[id] - 1 - image);
    for (i64 row = 0; row < dims; ++row) {
      const Offsets range = offsets_of(points[id], cell, dims, row, wraps);
      offsets[image * dims + row] = i32(range.low + number % u32(range.count));
      number /= u32(range.count);
    }
    for (i64 axis = 0; axis < dims; ++axis) {
      f64 moved = 0;
      for (i64 row = 0; row < dims; ++row)
        moved += offsets[image * dims + row] * cell[row * dims + axis];
      coordinates[image * dims + axis] = points[id][axis] + moved;
    }
  });
}

// Points are sorted along a Hilbert curve through the box of their group, on the first few axes.
constexpr int kCurveAxes = 6;

struct Curve {
  const i64* order;   // the point in each slot
  const i64* groups;  // the group of each slot
  u64* bounds;        // for each group and axis, `ordered` of the least x and of the least -x
  i64 axes, bits;
};

// Integers in the order of the numbers, so that atomics on integers find a box.
__device__ inline u64 ordered(f64 x) {
  const u64 bits = bit_cast<u64>(x);
  return bits >> 63 ? ~bits : bits | 1ULL << 63;
}
__device__ inline f64 unordered(u64 bits) {
  return bit_cast<f64>(bits >> 63 ? bits ^ 1ULL << 63 : ~bits);
}

// `bounds` begins as all ones. A stale read of it only costs a needless atomic.
extern "C" __global__ void bound_groups(Points points, Curve curve) {
  for_each(points.count, [&](i64 slot) {
    u64* bounds = curve.bounds + 2 * curve.axes * curve.groups[slot];
    for (i64 side = 0; side < 2 * curve.axes; ++side) {
      const f64 x = points[curve.order[slot]][side / 2];
      const u64 bound = ordered(side % 2 ? -x : x);
      if (bound < bounds[side]) atomicMin(bounds + side, bound);
    }
  });
}

// Skilling's transform of a cell's coordinates, whose bits then interleave to its place.
__device__ inline i64 place_on_curve(u32 (&x)[kCurveAxes], int axes, int bits, i64 prefix) {
  for (u32 bit = 1U << (bits - 1); bit > 1; bit >>= 1) {
#pragma unroll
    for (int axis = 0; axis < kCurveAxes; ++axis) {
      if (axis >= axes) continue;
      const u32 swapped = x[axis] & bit ? 0 : (x[0] ^ x[axis]) & (bit - 1);
      x[0] ^= x[axis] & bit ? bit - 1 : swapped;
      x[axis] ^= swapped;
    }
  }
  u32 parity = 0;  // decodes the Gray code
  for (int bit = bits - 1; bit >= 0; --bit) {
#pragma unroll
    for (int axis = 0; axis < kCurveAxes; ++axis) {
      if (axis >= axes) continue;
      parity ^= x[axis] >> bit & 1;
      prefix = prefix << 1 | parity;
    }
  }
  return prefix;
}

extern "C" __global__ void find_keys(Points points, Curve curve, i64* keys) {
  for_each(points.count, [&](i64 slot) {
    const u64* bounds = curve.bounds + 2 * curve.axes * curve.groups[slot];
    f64 width = 1e-290;
    for (i64 axis = 0; axis < curve.axes; ++axis)
      width = tiga::max(width, -unordered(bounds[2 * axis + 1]) - unordered(bounds[2 * axis]));
    const f64 scale = ((1U << curve.bits) - 1) / width;
    u32 x[kCurveAxes] = {};
#pragma unroll
    for (int axis = 0; axis < kCurveAxes; ++axis) {
      if (axis < curve.axes)
        x[axis] = u32((points[curve.order[slot]][axis] - unordered(bounds[2 * axis])) * scale);
    }
    keys[slot] = place_on_curve(x, int(curve.axes), int(curve.bits), curve.groups[slot]);
  });
}

// Marks each slot whose key is new. A run of over `crowd` equal keys sets `is_crowded`, unless its
// points are equal too.
extern "C" __global__ void mark_groups(Points points, Curve curve, const i64* keys, i64 crowd,
                                       i64* marks, u64* is_crowded) {
  for_each(points.count, [&](i64 slot) {
    marks[slot] = slot > 0 && keys[slot] != keys[slot - 1];
    if (slot < crowd || keys[slot] != keys[slot - crowd] || *is_crowded) return;
    for (i64 axis = 0; axis < curve.axes; ++axis) {
      if (points[curve.order[slot]][axis] != points[curve.order[slot - crowd]][axis])
        atomicMax(is_crowded, 1ULL);
    }
  });
}

// A complete binary tree, whose root is node 1. Node n has the children 2n and 2n + 1.
struct Tree {
  f64* points;         // by slot
  f64* boxes;          // by node: the least coordinates, and then the greatest
  i64* least_ids;      // by node
  const i64* order;    // by slot: the point, or with a cell the image
  const i64* ids;      // by slot: the point
  const i32* offsets;  // by image, or null
  const i64* starts;   // by member: its first slot
  i64 count, dims, leaves, leaf_points;
};

// A node with no points gets a box that is infinitely far from everything.
extern "C" __global__ void bound_leaves(Points points, Tree tree) {
  const i64 dims = tree.dims;
  const f64 infinity = bit_cast<f64>(0x7ffULL << 52);
  for_each(tree.leaves, [&](i64 leaf) {
    const i64 node = tree.leaves + leaf;
    const i64 first = leaf * tree.leaf_points;
    const i64 end = tiga::min(first + tree.leaf_points, tree.count);
    for (i64 axis = 0; axis < dims; ++axis) {
      f64 low = infinity, high = -infinity;
      for (i64 slot = first; slot < end; ++slot) {
        const f64 x = tree.points[slot * dims + axis] = points[tree.order[slot]][axis];
        low = tiga::min(low, x);
        high = tiga::max(high, x);
      }
      tree.boxes[2 * node * dims + axis] = low;
      tree.boxes[(2 * node + 1) * dims + axis] = high;
    }
    i64 least = tree.count;
    for (i64 slot = first; slot < end; ++slot) least = tiga::min(least, tree.ids[slot]);
    tree.least_ids[node] = least;
  });
}

// The level that has the nodes [count, 2 * count).
extern "C" __global__ void bound_level(Tree tree, i64 count) {
  const i64 size = 2 * tree.dims;
  for_each(count, [&](i64 i) {
    const i64 node = count + i;
    const f64* children = tree.boxes + 2 * node * size;
    for (i64 side = 0; side < size; ++side) {
      const f64 left = children[side], right = children[size + side];
      tree.boxes[node * size + side] =
          side < tree.dims ? tiga::min(left, right) : tiga::max(left, right);
    }
    tree.least_ids[node] = tiga::min(tree.least_ids[2 * node], tree.least_ids[2 * node + 1]);
  });
}
