// Facts about a program that several passes need.
#pragma once

#include <optional>

#include "ir/program.h"

namespace tiga::rewrite {

/// For each edge value that depends on one endpoint alone, the map to that endpoint.
using Endpoints = ir::PerValue<std::optional<ir::Map>>;

Endpoints find_endpoints(const ir::Program& program);

/// Being an output is a use.
ir::PerValue<int> count_uses(const ir::Program& program);

/// The operand of `value` if it is an `op`, and otherwise `value`.
ir::Value peel(const ir::Program& program, ir::Value value, ir::Op op);

}  // namespace tiga::rewrite
