// The functions that the prelude declares, and defines with PTX on a GPU.

inline Address shared_memory() { return services->shared; }
inline f32 widen(f16 x) { return bit_cast<_Float16>(x); }
inline f16 to_f16(f32 x) { return bit_cast<f16>(_Float16(x)); }

// To nearest, and ties away from zero.
inline f32 to_tf32(f32 x) {
  return x != x ? x : bit_cast<f32>((bit_cast<u32>(x) + 0x1000) & ~0x1fffU);
}

// Element (i, k) of the left factor is in lane 4 * (i % 8) + k % 4, and element (k, j) of the right
// in lane 4 * j + k % 4: the PTX manual's "Matrix Fragments for mma.m16n8k8".
inline Vector<f32, 4> multiply_tile(Vector<f32, 4> left, Vector<f32, 2> right,
                                    Vector<f32, 4> sums) {
  struct Factors {
    f32 left[4], right[2];
  };
  const Factors mine{{left.at[0], left.at[1], left.at[2], left.at[3]}, {right.at[0], right.at[1]}};
  const emulator::Parcel* lanes =
      services->wait(emulator::Wait::Multiply, ~0U, bit_cast<emulator::Parcel>(mine));
  const int lane = threadIdx.x % 32;
  for (int c = 0; c < 4; ++c) {
    const int i = lane / 4 + 8 * (c / 2);
    const int j = 2 * (lane % 4) + c % 2;
    for (int k = 0; k < 8; ++k) {
      sums.at[c] +=
          to_tf32(bit_cast<Factors>(lanes[4 * (i % 8) + k % 4]).left[i / 8 + 2 * (k / 4)]) *
          to_tf32(bit_cast<Factors>(lanes[4 * j + k % 4]).right[k / 4]);
    }
  }
  return sums;
}
