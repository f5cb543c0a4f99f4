// Reshape, slice, transpose and broadcast move no data: they are index maps. A loop nest reads a
// value through a View, and each such operation turns the view of its result into one of its
// operand.
#pragma once

#include <optional>
#include <variant>

#include "ir/program.h"

namespace tiga::kernel {

/// The extents of a loop nest over features, outermost first. It may have no axes.
using Space = ir::Shape;

/// At position p of a space, the element `base + dot(strides, p)` of a row-major item.
struct View {
  std::int64_t base = 0;
  ir::Shape strides;
  auto operator<=>(const View&) const = default;
};

struct Access {
  ir::Value value;
  View view;
  auto operator<=>(const Access&) const = default;
};

/// Cuts one axis of a space in two, the inner of extent `inner`.
struct Split {
  std::size_t axis;
  std::int64_t inner;

  void apply(Space& space) const;
  void apply(View& view) const;
};

/// No view of the operands will do, however the space is split: the value must be in memory.
struct Conflict {};

/// The operand elements that an itemwise operation, a gather or a spread needs for `access`. For a
/// Fold those are all that it combines, and for a Concat the one part that holds the whole view.
std::variant<std::vector<Access>, Split, Conflict> operands_at(const ir::Program& program,
                                                               const Access& access,
                                                               const Space& space);

/// A shape as the extents before an axis, along it and after it.
ir::Shape around(const ir::Shape& shape, std::size_t axis);

}  // namespace tiga::kernel
