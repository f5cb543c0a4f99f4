// What a call borrows from whoever makes it. An executable owns no tensor memory and no threads.
#pragma once

#include <cstdint>
#include <memory>

#include "cuda/host.h"
#include "ir/type.h"
#include "support/error.h"
#include "support/parallel.h"

namespace tiga::runtime {

/// Serves one call, and is called from that call's thread only, with no lock held.
class Host {
 public:
  Host() = default;
  Host(const Host&) = delete;
  Host& operator=(const Host&) = delete;
  virtual ~Host() = default;

  /// Dense memory for output number `index`: `items` items of `type`. The host keeps it.
  virtual void* output(std::size_t index, const ir::Type& type, std::int64_t items) = 0;
  /// Memory that passes a value between steps, released after the last that reads it.
  virtual std::shared_ptr<void> temporary(std::int64_t bytes) = 0;
  virtual const Workers& workers() = 0;
  /// For a call on a GPU, on which the memory above is then too.
  virtual cuda::Host& cuda() { bug("the host has no GPU"); }
};

}  // namespace tiga::runtime
