// The checksum of stored graphs.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>

namespace tiga::io {

static_assert(std::endian::native == std::endian::little, "stored arrays are used as they lie");

using Bytes = std::span<const std::byte>;

/// XXH64: as fast as memory with no special instruction, and to be had in every language.
std::uint64_t checksum(Bytes bytes, std::uint64_t seed);

/// A bijection in which each bit of the input changes half of the output.
constexpr std::uint64_t scramble(std::uint64_t word) {
  word = (word ^ (word >> 33)) * 0xC2B2AE3D27D4EB4F;
  word = (word ^ (word >> 29)) * 0x165667B19E3779F9;
  return word ^ (word >> 32);
}

}  // namespace tiga::io
