#include "support/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cstddef>
#include <iomanip>
#include <new>

#include "support/error.h"

namespace tiga {

std::int64_t physical_memory() {
  static const std::int64_t bytes = std::int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE);
  return bytes;
}

std::string format_bytes(double bytes) {
  constexpr std::array kUnits{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  std::size_t unit = 0;
  for (; bytes >= 1024 && unit + 1 < kUnits.size(); ++unit) bytes /= 1024;
  return cat(std::fixed, std::setprecision(unit == 0 ? 0 : 1), bytes, " ", kUnits.at(unit));
}

bool fits_in_memory(std::int64_t count, std::int64_t item_bytes) {
  std::int64_t bytes = 0;
  return !__builtin_mul_overflow(count, item_bytes, &bytes) && bytes <= physical_memory();
}

void require_memory(std::int64_t count, std::int64_t item_bytes, std::string_view what,
                    std::string_view remedy) {
  if (fits_in_memory(count, item_bytes)) return;
  fail(ErrorKind::Memory, what, " needs ",
       format_bytes(static_cast<double>(count) * static_cast<double>(item_bytes)),
       ", but this machine has ", format_bytes(static_cast<double>(physical_memory())),
       " of memory; ", remedy);
}

std::shared_ptr<void> allocate_array(std::int64_t bytes) {
  // Huge pages take a third off the time to build a graph of 16M edges. They are only advice, and
  // only for the pages that the array fills.
  constexpr std::int64_t kHugePage = std::int64_t{2} << 20;
  const bool huge = bytes >= 2 * kHugePage;
  const auto alignment = static_cast<std::align_val_t>(huge ? kHugePage : kArrayAlignment);
  void* memory = operator new(bytes, alignment);
  if (huge) madvise(memory, bytes - bytes % kHugePage, MADV_HUGEPAGE);
  return {memory, [alignment](void* block) { operator delete(block, alignment); }};
}

}  // namespace tiga
