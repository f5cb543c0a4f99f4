// What a public reducer is made of.
#pragma once

#include <functional>

#include "ir/program.h"
#include "ir/type.h"
#include "tiga/reducer.h"
#include "tiga/value.h"

namespace tiga::api {

struct Reduction {
  /// From the messages, which have rows, to the result.
  std::function<ir::Value(const v1::Values& messages, ir::Map to_dst)> reduce;
  /// Whether `edge` returns a score and a value, and not one message.
  bool takes_score = false;
  /// Whether the result has a row for each edge, and not for each destination.
  bool is_per_edge = false;
};

}  // namespace tiga::api
