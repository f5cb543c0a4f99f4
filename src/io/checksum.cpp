#include "io/checksum.h"

#include <cstring>

namespace tiga::io {
namespace {

constexpr std::uint64_t kPrime1 = 0x9E3779B185EBCA87;
constexpr std::uint64_t kPrime2 = 0xC2B2AE3D27D4EB4F;
constexpr std::uint64_t kPrime3 = 0x165667B19E3779F9;
constexpr std::uint64_t kPrime4 = 0x85EBCA77C2B2AE63;
constexpr std::uint64_t kPrime5 = 0x27D4EB2F165667C5;
constexpr std::size_t kStripe = 32;

template <typename Word>
std::uint64_t take(Bytes& bytes) {
  Word word = 0;
  std::memcpy(&word, bytes.data(), sizeof word);
  bytes = bytes.subspan(sizeof word);
  return word;
}

std::uint64_t absorb(std::uint64_t lane, std::uint64_t word) {
  return std::rotl(lane + word * kPrime2, 31) * kPrime1;
}

std::uint64_t take_stripes(Bytes& bytes, std::uint64_t seed) {
  std::uint64_t a = seed + kPrime1 + kPrime2;
  std::uint64_t b = seed + kPrime2;
  std::uint64_t c = seed;
  std::uint64_t d = seed - kPrime1;
  Bytes rest = bytes;
  while (rest.size() >= kStripe) {
    a = absorb(a, take<std::uint64_t>(rest));
    b = absorb(b, take<std::uint64_t>(rest));
    c = absorb(c, take<std::uint64_t>(rest));
    d = absorb(d, take<std::uint64_t>(rest));
  }
  bytes = rest;
  std::uint64_t hash = std::rotl(a, 1) + std::rotl(b, 7) + std::rotl(c, 12) + std::rotl(d, 18);
  for (const std::uint64_t lane : {a, b, c, d}) hash = (hash ^ absorb(0, lane)) * kPrime1 + kPrime4;
  return hash;
}

}  // namespace

std::uint64_t checksum(Bytes bytes, std::uint64_t seed) {
  const std::uint64_t length = bytes.size();
  std::uint64_t hash = length + (length >= kStripe ? take_stripes(bytes, seed) : seed + kPrime5);
  while (bytes.size() >= 8) {
    hash = std::rotl(hash ^ absorb(0, take<std::uint64_t>(bytes)), 27) * kPrime1 + kPrime4;
  }
  if (bytes.size() >= 4) {
    hash = std::rotl(hash ^ take<std::uint32_t>(bytes) * kPrime1, 23) * kPrime2 + kPrime3;
  }
  while (!bytes.empty()) hash = std::rotl(hash ^ take<std::uint8_t>(bytes) * kPrime5, 11) * kPrime1;
  return scramble(hash);
}

}  // namespace tiga::io
