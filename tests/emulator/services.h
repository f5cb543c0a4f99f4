// What the emulator lends a kernel that runs on the CPU. Kernels include no other header, so this
// one uses only the language.
#pragma once

namespace emulator {

enum class Wait : unsigned char { Block, Warp, Shuffle, Multiply };

struct Dimensions {
  unsigned x;
};

/// The most that a lane passes to the others at once.
struct Parcel {
  unsigned long long words[3];  // NOLINT(modernize-avoid-c-arrays)
};

struct Services {
  Dimensions thread, block, threads, blocks;
  char* shared;
  long long shared_bytes;
  /// Returns once all the lanes in `mask` have come with the same kind and mask, or the whole block
  /// has. The result has each lane's parcel, and is valid until the next wait.
  const Parcel* (*wait)(Wait kind, unsigned mask, const Parcel& parcel);
  /// Ends the launch with an error. It does not return.
  void (*fail)(const char* reason);
};

}  // namespace emulator
