// Where the results of rows go: to their arrays or to scratch, and for a piece of a long row to a
// record, from which they are merged later.
#pragma once

#include "kernel/frame.h"
#include "kernel/goals.h"

namespace tiga::kernel {

struct RowMemory {
  /// The array that the step writes a value to, or absent.
  std::function<Val(ir::Value)> array_of;
  /// Results that have no array take `rows` items of this.
  Arena& scratch;
  Val first_row;
  std::int64_t rows;
};

/// An outlet for each of the part's goals; an empty one unless the goal ends rows. Each result's
/// place is added to `known`.
std::vector<Outlet> row_outlets(const ir::Program& program, const Part& part,
                                const RowMemory& memory, std::map<ir::Value, Place>& known);

/// The partial results of the pieces of long rows.
class PieceRecords {
 public:
  PieceRecords(Val base, std::span<const Goal> goals, std::vector<Outlet> outlets,
               std::int64_t alignment);

  /// Of one record.
  [[nodiscard]] std::int64_t bytes() const { return bytes_; }
  /// The outlets, with those of reductions moved to the record of `piece` unless that is negative.
  [[nodiscard]] std::vector<Outlet> at(Val piece) const;

 private:
  struct Field {
    std::size_t goal;
    Place Outlet::* place;
    std::int64_t offset;
  };

  Val base_;
  std::vector<Outlet> outlets_;
  std::vector<Field> fields_;
  std::int64_t bytes_ = 0;
};

}  // namespace tiga::kernel
