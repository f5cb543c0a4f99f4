// Takes rows of an array, or adds to them. See kernel/row_copy.h.

template <typename T>
__device__ void take_as(Address from, Address to, Ids indices, i64 rows, i64 bytes) {
  const i64 parts = bytes / sizeof(T);
  for_each(rows * parts, [&](i64 i) {
    const i64 row = indices.data ? indices[i / parts] : i / parts;
    store(to + i * sizeof(T), load<T>(from + (row * parts + i % parts) * sizeof(T)));
  });
}

extern "C" __global__ void take_rows(Address from, Address to, Ids indices, i64 rows, i64 width,
                                     i64 bytes) {
  if (bytes >= sizeof(i32)) {
    take_as<i32>(from, to, indices, rows, width * bytes);
  } else {
    take_as<u8>(from, to, indices, rows, width * bytes);
  }
}

template <typename T>
__device__ void add_as(Address from, Address to, Ids indices, i64 rows, i64 width) {
  for_each(rows * width, [&](i64 i) {
    const Address sum = to + (indices[i / width] * width + i % width) * sizeof(T);
    store(sum, load<T>(sum) + load<T>(from + i * sizeof(T)));
  });
}

extern "C" __global__ void add_rows(Address from, Address to, Ids indices, i64 rows, i64 width,
                                    i64 bytes) {
  if (bytes == sizeof(f32)) {
    add_as<f32>(from, to, indices, rows, width);
  } else {
    add_as<f64>(from, to, indices, rows, width);
  }
}
