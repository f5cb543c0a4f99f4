// One grouping of a graph's edges whose arrays are mapped from a file. Such arrays cost nothing
// until they are read and may hold anything, so they are checked on first need: all at once for an
// ordinary call, or a range at a time by a caller that keeps only a part of them in memory.
#pragma once

#include <cstdint>

#include "graph/adjacency.h"

namespace tiga {

/// Every member is thread-safe. A damaged array is an ErrorKind::Value that names the file.
class StoredRows {
 public:
  virtual ~StoredRows() = default;

  /// The adjacency, with every array checked.
  [[nodiscard]] virtual const Adjacency& whole(const Workers& workers) const = 0;
  /// The same if `whole` has succeeded already, or else null.
  [[nodiscard]] virtual const Adjacency* whole_if_checked() const = 0;

  /// The adjacency with its offsets checked and its chunks cut. Its neighbours and edge ids must
  /// not be used before `check` has passed them.
  [[nodiscard]] virtual const Adjacency& outline(const Workers& workers) const = 0;
  /// Checks the positions of `range`, and those that a kernel reads ahead of them, against their
  /// checksums and bounds. What has passed once is not read again.
  virtual void check(const Chunk& range, const Workers& workers) const = 0;
  /// Takes the rows and positions of `range` out of resident memory, along with what the system
  /// mapped beside them. They stay valid, and come back from the file when they are read.
  virtual void release(const Chunk& range) const = 0;
};

}  // namespace tiga
