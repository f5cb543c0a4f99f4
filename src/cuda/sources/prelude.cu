// What every module begins with. NVRTC has no headers, so this holds the types, and all inline PTX.

using u8 = unsigned char;
using i8 = signed char;
using u16 = unsigned short;
using i16 = short;
using u32 = unsigned;
using i32 = int;
using u64 = unsigned long long;
using i64 = long long;
using f32 = float;
using f64 = double;
struct f16 {
  u16 bits;
};
struct bf16 {
  u16 bits;
};
using Address = char*;

template <typename T, int N>
struct alignas(sizeof(T) * N) Vector {
  T at[N];
};

template <typename To, typename From>
__device__ inline To bit_cast(From from) {
  To to;
  memcpy(&to, &from, sizeof(To));
  return to;
}

// The built-in type that moves so many bytes at once.
template <int Bytes>
struct Word;
template <>
struct Word<1> {
  using Type = u8;
};
template <>
struct Word<2> {
  using Type = u16;
};
template <>
struct Word<4> {
  using Type = u32;
};
template <>
struct Word<8> {
  using Type = uint2;
};
template <>
struct Word<16> {
  using Type = uint4;
};

// From device memory that nothing writes while the kernel runs.
template <typename T>
__device__ inline T read(Address at) {
  return bit_cast<T>(__ldg(reinterpret_cast<const typename Word<sizeof(T)>::Type*>(at)));
}
template <typename T>
__device__ inline T load(Address at) {
  return *reinterpret_cast<const T*>(at);
}
template <typename T>
__device__ inline void store(Address at, T value) {
  *reinterpret_cast<T*>(at) = value;
}

__device__ inline i32 thread_index() { return threadIdx.x; }
__device__ inline i32 block_index() { return blockIdx.x; }

// The loop of a kernel that takes any number of items with any grid.
template <typename Body>
__device__ inline void for_each(i64 count, Body body) {
  const i64 threads = i64(gridDim.x) * blockDim.x;
#pragma unroll 1
  for (i64 i = i64(blockIdx.x) * blockDim.x + threadIdx.x; i < count; i += threads) body(i);
}

// Indices of either width.
struct Ids {
  void* data;
  i64 is_wide;

  __device__ i64 operator[](i64 i) const {
    return is_wide ? static_cast<i64*>(data)[i] : static_cast<i32*>(data)[i];
  }
  __device__ void set(i64 i, i64 id) const {
    if (is_wide) {
      static_cast<i64*>(data)[i] = id;
    } else {
      static_cast<i32*>(data)[i] = i32(id);
    }
  }
};

// The first of [low, high) at which `is_before` fails, or `high`.
template <typename Test>
__device__ inline i64 partition_point(i64 low, i64 high, Test is_before) {
#pragma unroll 1
  while (low < high) {
    const i64 middle = low + ((high - low) >> 1);
    if (is_before(middle)) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

// The value of the lane whose number differs from this one's in the bits of `distance`.
template <typename T>
__device__ inline T exchange(i32 mask, T value, int distance) {
  return T(__shfl_xor_sync(u32(mask), +value, distance));
}
__device__ inline void sync_lanes(i32 mask) { __syncwarp(u32(mask)); }

// The same number, of which the compiler then knows nothing.
__device__ inline i32 opaque(i32 number) {
  asm volatile("" : "+r"(number));
  return number;
}

// An argument that is either in memory or given by value.
__device__ inline i64 number(Address at, i64 bits) { return at != nullptr ? read<i64>(at) : bits; }

// The first thread to find a fault describes it. Nothing traps, so the device stays usable.
__device__ inline void report(Address status, i64 fault, i64 value, i64 length) {
  u64* words = reinterpret_cast<u64*>(status);
  if (atomicCAS(words, u64(0), u64(fault)) != 0) return;
  words[1] = value;
  words[2] = length;
}

__device__ inline f32 widen(bf16 x) { return bit_cast<f32>(u32(x.bits) << 16); }
__device__ inline bf16 to_bf16(f32 x) {
  const u32 bits = bit_cast<u32>(x);
  return {u16(x != x ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16)};
}

// Elementwise functions that differ from C++'s operators. Integers wrap, and never trap.
namespace tiga {
template <typename T>
struct Wrapping {
  using Type = u32;
};
template <>
struct Wrapping<i64> {
  using Type = u64;
};
template <typename T>
using Bits = typename Wrapping<T>::Type;

template <typename T>
__device__ inline T add(T a, T b) {
  return T(Bits<T>(a) + Bits<T>(b));
}
template <typename T>
__device__ inline T sub(T a, T b) {
  return T(Bits<T>(a) - Bits<T>(b));
}
template <typename T>
__device__ inline T mul(T a, T b) {
  return T(Bits<T>(a) * Bits<T>(b));
}
template <typename T>
__device__ inline T neg(T a) {
  return sub<T>(0, a);
}
template <typename T>
__device__ inline T abs(T a) {
  return i64(a) < 0 ? neg(a) : a;
}
template <typename T>
__device__ inline T div(T a, T b) {
  return b == 0 || i64(b) == -1 ? mul(a, b) : T(a / b);
}
template <typename T>
__device__ inline T rem(T a, T b) {
  return b == 0 || i64(b) == -1 ? T(0) : T(a % b);
}
template <typename T>
__device__ inline T shift_left(T a, T b) {
  return Bits<T>(b) < 8 * sizeof(T) ? T(Bits<T>(a) << b) : T(0);
}
template <typename T>
__device__ inline T shift_right(T a, T b) {
  return Bits<T>(b) < 8 * sizeof(T) ? T(a >> b) : T(i64(a) >> 63);
}
template <typename T>
__device__ inline T max(T a, T b) {
  return a < b || b != b ? b : a;
}
template <typename T>
__device__ inline T min(T a, T b) {
  return b < a || b != b ? b : a;
}
template <typename T>
__device__ inline T sigmoid(T x) {
  return 1 / (1 + exp(-x));
}
// The quick division is within 2 ulp, and gives 0 where the result would be subnormal.
template <>
__device__ inline f32 sigmoid(f32 x) {
  return __fdividef(1, 1 + expf(-x));
}
}  // namespace tiga

// The rest is what only a GPU has. The tests' emulator defines it too.
__device__ inline Address shared_memory();
__device__ inline f32 widen(f16 x);
__device__ inline f16 to_f16(f32 x);
// A warp's 16 x 8 tile of `left * right + sums`, with the factors rounded to TF32.
__device__ inline Vector<f32, 4> multiply_tile(Vector<f32, 4> left, Vector<f32, 2> right,
                                               Vector<f32, 4> sums);

#ifdef __CUDA_ARCH__
extern __shared__ uint4 shared_words[];
__device__ inline Address shared_memory() { return reinterpret_cast<Address>(shared_words); }

__device__ inline f32 widen(f16 x) {
  f32 wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x.bits));
  return wide;
}
__device__ inline f16 to_f16(f32 x) {
  f16 half;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half.bits) : "f"(x));
  return half;
}

#if __CUDA_ARCH__ >= 800
__device__ inline u32 to_tf32(f32 x) {
  u32 bits;
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(x));
  return bits;
}
__device__ inline Vector<f32, 4> multiply_tile(Vector<f32, 4> left, Vector<f32, 2> right,
                                               Vector<f32, 4> sums) {
  asm volatile(
      "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(sums.at[0]), "+f"(sums.at[1]), "+f"(sums.at[2]), "+f"(sums.at[3])
      : "r"(to_tf32(left.at[0])), "r"(to_tf32(left.at[1])), "r"(to_tf32(left.at[2])),
        "r"(to_tf32(left.at[3])), "r"(to_tf32(right.at[0])), "r"(to_tf32(right.at[1])));
  return sums;
}
#endif
#endif
