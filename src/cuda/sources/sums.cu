// Completes the sums that a kernel leaves in parts. The order of every addition is fixed.

// `partials` has `count` arrays of `size` elements. A block takes `lanes` neighbouring elements.
template <typename T>
__device__ void add_partials_of(const T* partials, i64 count, i64 size, i64 lanes, bool adds,
                                T* total) {
  f64* sums = reinterpret_cast<f64*>(shared_memory());
  const i64 element = blockIdx.x * lanes + threadIdx.x % lanes;
  f64 sum = 0;
  if (element < size) {
#pragma unroll 8
    for (i64 i = threadIdx.x / lanes; i < count; i += blockDim.x / lanes)
      sum += partials[i * size + element];
  }
  sums[threadIdx.x] = sum;
  __syncthreads();
  if (threadIdx.x >= lanes || element >= size) return;
  for (i64 i = threadIdx.x + lanes; i < blockDim.x; i += lanes) sum += sums[i];
  total[element] = T(adds ? sum + total[element] : sum);
}

extern "C" __global__ void add_partials(void* partials, i64 bytes, i64 count, i64 size, i64 lanes,
                                        i64 adds, void* total) {
  if (bytes == sizeof(f32)) {
    add_partials_of(static_cast<f32*>(partials), count, size, lanes, adds,
                    static_cast<f32*>(total));
  } else {
    add_partials_of(static_cast<f64*>(partials), count, size, lanes, adds,
                    static_cast<f64*>(total));
  }
}

// Node n is the neighbour at `positions[offsets[n]]` and on, in rising order. `spill` has an item
// of `size` elements for each of the positions [begin, end).
struct Spill {
  Ids offsets, positions;
  i64 nodes, size, begin, end;
  bool is_first;
};

template <typename T, int N>
__device__ void add_spilled_of(const Spill& s, Address spill, Address sums) {
  using Part = Vector<T, N>;
  const i64 parts = s.size / N;
  for_each(s.nodes * parts, [&](i64 i) {
    const i64 node = i / parts;
    const auto from = [&](i64 low, i64 position) {
      return partition_point(low, s.offsets[node + 1],
                             [&](i64 k) { return s.positions[k] < position; });
    };
    const i64 first = from(s.offsets[node], s.begin);
    const i64 last = from(first, s.end);
    if (first == last && !s.is_first) return;
    Part sum = s.is_first ? Part{} : load<Part>(sums + i * sizeof(Part));
#pragma unroll 4
    for (i64 k = first; k < last; ++k) {
      const Part term =
          read<Part>(spill + ((s.positions[k] - s.begin - node) * parts + i) * sizeof(Part));
      for (int lane = 0; lane < N; ++lane) sum.at[lane] += term.at[lane];
    }
    store(sums + i * sizeof(Part), sum);
  });
}

// The spill begins and ends at the edges that `works` holds at the places `begin` and `end`.
extern "C" __global__ void add_spilled(Ids works, i64 begin, i64 end, i64 is_first, Ids offsets,
                                       Ids positions, i64 nodes, i64 size, i64 bytes, Address spill,
                                       Address sums) {
  const Spill s{offsets, positions, nodes, size, works[begin], works[end], is_first != 0};
  if (bytes == sizeof(f64)) {
    add_spilled_of<f64, 1>(s, spill, sums);
  } else if (size % 4 == 0) {
    add_spilled_of<f32, 4>(s, spill, sums);
  } else {
    add_spilled_of<f32, 1>(s, spill, sums);
  }
}
