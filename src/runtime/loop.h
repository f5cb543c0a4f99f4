// Runs one executable again and again on its own results, with no return to the host between.
#pragma once

#include "runtime/executable.h"

namespace tiga::runtime {

struct Loop {
  /// By input: the output that takes its place after each iteration, if any does.
  std::vector<std::optional<std::size_t>> carried;
  /// An output of one bool in the CPU's memory. The loop ends after it has been false.
  std::optional<std::size_t> condition;
  /// At least 1.
  std::int64_t iterations = 1;
};

/// Returns the number of iterations. They write two sets of the host's outputs in turn: the first
/// those that a single run would, and the second as many more.
std::int64_t iterate(const Executable& executable, Call::Arguments arguments, const Loop& loop,
                     Host& host);

}  // namespace tiga::runtime
