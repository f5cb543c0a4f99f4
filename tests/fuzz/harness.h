// What the libFuzzer targets share. A parser may refuse its input with an Error that names the
// file. Any other exception, a broken invariant and whatever a sanitizer sees is a fault.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "support/error.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t most);

namespace tiga::fuzz {

/// The path of a file in memory, which holds these bytes until the next call.
inline std::string as_file(std::span<const std::uint8_t> bytes) {
  static const int descriptor = memfd_create("input", 0);
  invariant(ftruncate(descriptor, 0) == 0 &&
                pwrite(descriptor, bytes.data(), bytes.size(), 0) == std::ssize(bytes),
            "the input is written");
  return cat("/proc/self/fd/", descriptor);
}

/// Whether `read` gets through the file.
template <typename Read>
bool accepts(const std::string& path, const Read& read) {
  try {
    read();
    return true;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Value || !std::string_view(error.what()).starts_with(path))
      throw;
    return false;
  }
}

}  // namespace tiga::fuzz
