// What NVRTC gives a source without being asked, for a host compiler.
#include "services.h"

#define __global__
#define __device__
#define __noinline__
#define __launch_bounds__(...)
#define threadIdx services->thread
#define blockIdx services->block
#define blockDim services->threads
#define gridDim services->blocks
#define memcpy __builtin_memcpy

static const emulator::Services* services;

struct alignas(8) uint2 {
  unsigned words[2];
};
struct alignas(16) uint4 {
  unsigned words[4];
};

#define MATHS(name)               \
  extern "C" double name(double); \
  extern "C" float name##f(float);
#define MATHS2(name)                      \
  extern "C" double name(double, double); \
  extern "C" float name##f(float, float);
// clang-format off
MATHS(fabs) MATHS(floor) MATHS(ceil) MATHS(trunc) MATHS(rint) MATHS(sqrt) MATHS(exp) MATHS(expm1)
MATHS(log) MATHS(log1p) MATHS(tanh) MATHS(erf) MATHS(sin) MATHS(cos)
MATHS2(fmod) MATHS2(pow) MATHS2(atan2)
extern "C" double fma(double, double, double);
// clang-format on
extern "C" float fmaf(float, float, float);

inline float __fdividef(float x, float y) { return y > 0x1p126F ? 0 : x / y; }

template <typename T>
T __ldg(const T* address) {
  const char* bytes = reinterpret_cast<const char*>(address);
  if (bytes >= services->shared && bytes < services->shared + services->shared_bytes)
    services->fail("__ldg was given shared memory");
  return *address;
}

inline void __syncthreads() { services->wait(emulator::Wait::Block, 0, {}); }
inline void __syncwarp(unsigned mask) { services->wait(emulator::Wait::Warp, mask, {}); }

template <typename T>
T __shfl_xor_sync(unsigned mask, T value, int distance) {
  const unsigned other = (threadIdx.x % 32) ^ distance;
  if ((mask >> other & 1) == 0) services->fail("a shuffle reads a lane that is not in its mask");
  emulator::Parcel parcel;
  memcpy(&parcel, &value, sizeof(T));
  memcpy(&value, services->wait(emulator::Wait::Shuffle, mask, parcel) + other, sizeof(T));
  return value;
}

// Only one thread runs at a time. There are no overloads for floats, which Tiga must never use.
using Atom = unsigned long long;
inline Atom atomicCAS(Atom* at, Atom expected, Atom desired) {
  return __sync_val_compare_and_swap(at, expected, desired);
}
inline void atomicAdd(Atom* at, Atom value) { *at += value; }
inline void atomicMin(Atom* at, Atom value) { *at = value < *at ? value : *at; }
inline void atomicMax(Atom* at, Atom value) { *at = value > *at ? value : *at; }

// Braces evaluate their elements in order.
struct Call {
  template <typename... Parameters>
  Call(void (*kernel)(Parameters...), Parameters... values) {
    kernel(values...);
  }
};

template <typename... Parameters>
void call(void (*kernel)(Parameters...), void** arguments, const emulator::Services* lent) {
  services = lent;
  Call{kernel, *static_cast<Parameters*>(*arguments++)...};
}
