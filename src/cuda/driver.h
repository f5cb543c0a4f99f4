// The part of CUDA's driver API that Tiga uses, declared here so that building needs no toolkit.
#pragma once

#include "cuda/library.h"

namespace tiga::cuda {

/// A context, module, function or stream.
using Handle = void*;

struct Driver {
  explicit Driver(const std::string& path);

  /// Throws unless `result` is success. `doing` completes "CUDA failed ...".
  void check(int result, std::string_view doing) const;

  Library library;
  int (*init)(unsigned) = library["cuInit"];
  int (*error_string)(int, const char**) = library["cuGetErrorString"];
  int (*device)(int*, int) = library["cuDeviceGet"];
  int (*device_name)(char*, int, int) = library["cuDeviceGetName"];
  int (*device_memory)(std::size_t*, int) = library["cuDeviceTotalMem_v2"];
  int (*device_attribute)(int*, int, int) = library["cuDeviceGetAttribute"];
  int (*retain_context)(Handle*, int) = library["cuDevicePrimaryCtxRetain"];
  int (*release_context)(int) = library["cuDevicePrimaryCtxRelease_v2"];
  int (*push_context)(Handle) = library["cuCtxPushCurrent_v2"];
  int (*pop_context)(Handle*) = library["cuCtxPopCurrent_v2"];
  int (*load_module)(Handle*, const void*) = library["cuModuleLoadData"];
  int (*unload_module)(Handle) = library["cuModuleUnload"];
  int (*function)(Handle*, Handle, const char*) = library["cuModuleGetFunction"];
  int (*set_function_attribute)(Handle, int, int) = library["cuFuncSetAttribute"];
  int (*occupancy)(int*, Handle, int,
                   std::size_t) = library["cuOccupancyMaxActiveBlocksPerMultiprocessor"];
  int (*launch)(Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                Handle, void**, void**) = library["cuLaunchKernel"];
  int (*fill)(const void*, unsigned char, std::size_t, Handle) = library["cuMemsetD8Async"];
  int (*copy)(void*, const void*, std::size_t, Handle) = library["cuMemcpyAsync"];
  int (*copy_to_host)(void*, const void*, std::size_t, Handle) = library["cuMemcpyDtoHAsync_v2"];
  int (*synchronise)(Handle) = library["cuStreamSynchronize"];
  int (*is_capturing)(Handle, int*) = library["cuStreamIsCapturing"];
};

/// The values of cuda.h's enumerators.
inline constexpr int kOutOfMemory = 2;
inline constexpr int kMultiprocessorCount = 16;
inline constexpr int kCapabilityMajor = 75;
inline constexpr int kCapabilityMinor = 76;
inline constexpr int kMaxSharedMemoryPerBlockOptIn = 97;
inline constexpr int kMaxDynamicSharedBytes = 8;

}  // namespace tiga::cuda
