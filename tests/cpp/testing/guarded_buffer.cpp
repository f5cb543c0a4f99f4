#include "testing/guarded_buffer.h"

#include <sys/mman.h>
#include <unistd.h>

#include "support/arithmetic.h"
#include "support/error.h"

namespace tiga::testing {

GuardedBuffer::GuardedBuffer(std::size_t bytes, Side guarded) : mapping_(nullptr, {0}) {
  const std::int64_t page = sysconf(_SC_PAGESIZE);
  const std::size_t usable = round_up(static_cast<std::int64_t>(bytes), page);
  const std::size_t length = usable + (2 * page);
  void* mapping = mmap(nullptr, length, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  invariant(mapping != MAP_FAILED, "mmap failed");
  mapping_ = {static_cast<std::byte*>(mapping), Unmap{length}};
  const std::span pages(mapping_.get() + page, usable);
  invariant(mprotect(pages.data(), usable, PROT_READ | PROT_WRITE) == 0, "mprotect failed");
  bytes_ = guarded == Side::End ? pages.last(bytes) : pages.first(bytes);
}

void GuardedBuffer::Unmap::operator()(std::byte* mapping) const { munmap(mapping, length); }

}  // namespace tiga::testing
