// The adjoint of a scan is a scan the other way, which carries the states' cotangents. Given both
// scans' states on each edge, the other operands' cotangents are plain edge values.
#pragma once

#include <map>

#include "autodiff/pull_back.h"

namespace tiga::autodiff {

/// By state; absent where nothing flows.
struct ScanCotangents {
  std::map<std::int64_t, ir::Value> states, finals;
};

/// For each operand of `scan`, a value in `builder`, what it adds to that operand's cotangent.
std::vector<ir::Value> scan_adjoints(ir::Builder& builder, ir::Value scan,
                                     const ScanCotangents& cotangents, const Mask& wanted);

}  // namespace tiga::autodiff
