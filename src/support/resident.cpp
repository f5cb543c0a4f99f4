#include "support/resident.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <fstream>
#include <vector>

#include "support/arithmetic.h"
#include "support/error.h"

namespace tiga {
namespace {

// The bits of an entry of the page map, from the Linux manual's proc_pid_pagemap(5).
constexpr std::uint64_t kPresent = std::uint64_t{1} << 63;
constexpr std::uint64_t kSwapped = std::uint64_t{1} << 62;
constexpr std::uint64_t kFromFile = std::uint64_t{1} << 61;

std::vector<std::uint64_t> entries_of(std::int64_t first_page, std::int64_t count) {
  std::vector<std::uint64_t> entries(count);
  std::ifstream map;
  map.rdbuf()->pubsetbuf(nullptr, 0);
  map.open("/proc/self/pagemap", std::ios::binary);
  map.seekg(first_page * std::streamoff{sizeof(std::uint64_t)});
  if (!map.read(reinterpret_cast<char*>(entries.data()), count * sizeof(std::uint64_t))) {
    fail(ErrorKind::Unsupported,
         "paging edge fields needs /proc/self/pagemap, which cannot be read here; mount /proc, or "
         "call the kernel outside tg.execution");
  }
  return entries;
}

}  // namespace

void release_file_pages(std::span<const std::byte> bytes) {
  const std::int64_t size = sysconf(_SC_PAGESIZE);
  const auto start = std::bit_cast<std::int64_t>(bytes.data());
  const std::int64_t first = ceil_div(start, size);
  const std::int64_t count = ((start + std::ssize(bytes)) / size) - first;
  if (count <= 0) return;
  const std::vector<std::uint64_t> entries = entries_of(first, count);
  const auto is_file = [](std::uint64_t entry) { return (entry & kFromFile) != 0; };
  const auto is_private = [&](std::uint64_t entry) {
    return (entry & (kPresent | kSwapped)) != 0 && !is_file(entry);
  };
  for (auto run = entries.begin();
       (run = std::find_if(run, entries.end(), is_file)) != entries.end();) {
    const auto end = std::find_if(run, entries.end(), is_private);
    madvise(std::bit_cast<void*>((first + (run - entries.begin())) * size), (end - run) * size,
            MADV_DONTNEED);
    run = end;
  }
}

}  // namespace tiga
