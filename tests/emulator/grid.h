// Runs a kernel's threads on the calling thread, one fiber each.
//
// A thread runs as far ahead of the others as the kernel lets it, and tests run blocks, warps and
// lanes both forwards and backwards, so a missing barrier shows as a wrong result. Shared memory
// begins as NaNs and ends at a guard page.
#pragma once

#include <string>

#include "services.h"

namespace emulator {

using Kernel = void (*)(void** arguments, const Services* services);

inline constexpr unsigned kMostThreads = 1024;
/// As an A100's.
inline constexpr unsigned kMostSharedBytes = 163 << 10;

struct Launch {
  Kernel kernel;
  void** arguments;
  unsigned blocks, threads, shared_bytes;
  bool backwards;
};

/// Returns what went wrong, or nothing. One launch may run at a time.
std::string run(const Launch& launch);

}  // namespace emulator
