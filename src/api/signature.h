// What a kernel takes and gives, and the checks of a call's arrays against that. Kernels trust
// their arguments, so nothing gets past here.
#pragma once

#include "api/graph.h"
#include "ir/program.h"
#include "kernel/abi.h"
#include "tiga/kernel.h"

namespace tiga::api {

/// A member of `Inputs`.
struct Group {
  std::string_view label;
  std::vector<v1::Inputs::Named> v1::Inputs::* member;
};

inline constexpr std::array kGroups{Group{"src", &v1::Inputs::src}, Group{"dst", &v1::Inputs::dst},
                                    Group{"ndata", &v1::Inputs::ndata},
                                    Group{"edge", &v1::Inputs::edge},
                                    Group{"params", &v1::Inputs::params}};

/// A program's inputs are the named arrays, group by group, and then the cotangents.
struct Signature {
  GraphKind kind;
  /// By group.
  std::array<std::vector<std::string>, kGroups.size()> names;

  /// By input: "src.x", and then "cotangents.0".
  [[nodiscard]] std::vector<std::string> titles(const ir::Program& program) const;
};

/// A program's one graph. With `ndata` its sources and destinations are one set.
ir::Sets sets_for(const GraphKind& kind, const v1::Inputs& inputs);

/// The size of each of the sets, on a graph that must suit them.
std::vector<std::int64_t> sizes_on(const v1::Graph& graph, const GraphKind& kind,
                                   const ir::Sets& sets);

/// The type of an array of a group. A field must have a row for each item of its set.
ir::Type type_of(const Group& group, const v1::Inputs::Named& input, const ir::Sets& sets,
                 std::span<const std::int64_t> sizes);

struct Arrays {
  const v1::Inputs& inputs;
  std::span<const v1::Array> cotangents;
  std::span<const v1::MutableArray> results;
};

/// The program's inputs, once all of the arrays are found to fit it.
std::vector<kernel::Slot> bind_arrays(const Signature& signature, const ir::Program& program,
                                      std::span<const std::int64_t> sizes, const Arrays& arrays);

}  // namespace tiga::api
