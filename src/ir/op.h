// The operations of a program. The set is closed under differentiation.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "ir/math.h"
#include "ir/type.h"

namespace tiga::ir {

class Program;

/// Each operation lists the attributes that it reads.
enum class Op : std::uint8_t {
  Input,     ///< Argument number `index`, of `domain`, `dtype` and `shape`.
  Constant,  ///< Uniform; every element of `shape` is `scalar`, of `dtype`.
  Iota,      ///< Uniform 0, 1, 2, ... in `shape`, of `dtype`.
  ItemId,    ///< The id of each item of `domain`, as `dtype`.
  Degree,    ///< The length of each row of `map`; on all ranks, if `domain` is the owned sources.
  Offset,    ///< Of each edge of a stencil, whose edges are `domain`: `dtype` I64, `shape` {axes}.

  Math,          ///< `math`, on operands of one shape; each is uniform or on the result's domain.
  Cast,          ///< To `dtype`.
  StopGradient,  ///< Its operand, with no derivative.
  Check,         ///< Its first operand. Where the second is false the call ends in `fault`.

  Broadcast,  ///< Axes of extent 1 grow to `shape`.
  Reshape,    ///< To `shape`.
  Transpose,  ///< `shape` lists the operand's axes in their new order.
  Slice,      ///< `length` positions from `index` along `axis`.
  Concat,     ///< Along `axis`.
  Fold,       ///< `combine` (Sum, Max or Min) along `axis`, which keeps an extent of 1.
  Product,    ///< The last axis of the first operand, times a uniform matrix.
  Lookup,     ///< The row of a uniform table that an integer picks; one out of range is clamped.

  Spread,    ///< A uniform value, on every item of `domain`.
  Total,     ///< The sum over all items: Spread's adjoint.
  Gram,      ///< The sum, over items and leading axes, of outer products: the adjoint of a matrix.
  TableSum,  ///< (values, indices): a table of `length` rows that sums them. Lookup's adjoint.
  Gather,    ///< A node value, on the edges that `map` sends there.
  Reduce,    ///< `combine` over each row of `map`; with Sum, Gather's adjoint.

  Fetch,    ///< A value on the owned sources of `map`, as other ranks have it for its halo.
  Join,     ///< (x, fetch(x)), on the sources that edges read. Only x has a derivative.
  Deliver,  ///< For each owned source, the sum over its copies on all ranks: Join's adjoint.

  /// Walks each row of `map`, backwards if `reverse`, carrying states. The operands are the first
  /// states (on nodes), then values on edges or uniform ones; `body` takes the same list for one
  /// edge and gives the next states. A scan is read only through the two operations below.
  Scan,
  ScanState,  ///< State number `index` as each edge receives it.
  ScanFinal,  ///< State number `index` at the end of each row.
};

/// ArgMax and ArgMin give the id of the first edge that wins; NaN beats every number.
enum class Combine : std::uint8_t { Sum, Prod, Max, Min, ArgMax, ArgMin };

/// What a kernel can find wrong with its data.
enum class Fault : std::uint8_t { None, DivisionByZero, IndexOutOfRange };
/// Throws the error that a failed Check stands for, given the integer that it guarded and
/// its `length`.
[[noreturn]] void raise(Fault fault, std::int64_t value, std::int64_t length);

/// A nested program, compared by content.
struct Body {
  std::shared_ptr<const Program> program;
  const Program* operator->() const { return program.get(); }
  const Program& operator*() const { return *program; }
  bool operator==(const Body& other) const;
};

struct Attributes {
  Math math = Math::Neg;
  Combine combine = Combine::Sum;
  Fault fault = Fault::None;
  Map map;
  Domain domain = kUniform;
  DType dtype = DType::F32;
  Shape shape;
  std::size_t axis = 0;
  std::int64_t index = 0;
  std::int64_t length = 0;
  Scalar scalar;
  bool reverse = false;
  Body body;

  bool operator==(const Attributes&) const = default;
};

/// How an operation's result depends on its operands.
enum class OpClass : std::uint8_t {
  Leaf,         ///< It has none.
  Elementwise,  ///< On the same element of the same item.
  View,         ///< It is one element of the same item.
  Feature,      ///< On several elements of the same item.
  Relational,   ///< On other items, or on another domain.
};

std::string_view name_of(Op op);
std::string_view name_of(Combine combine);
OpClass class_of(Op op);
/// Whether each item of the result follows from the same item of the operands.
bool is_itemwise(Op op);
/// Whether it sums over all the items of its operands into a uniform value.
constexpr bool is_total(Op op) { return op == Op::Total || op == Op::Gram || op == Op::TableSum; }

/// Whether it is part of a halo exchange, which the runtime carries out between kernels.
constexpr bool is_exchange(Op op) { return op == Op::Fetch || op == Op::Join || op == Op::Deliver; }

constexpr bool is_arg(Combine combine) {
  return combine == Combine::ArgMax || combine == Combine::ArgMin;
}
/// The function that merges two partial results; for ArgMax and ArgMin, their values.
Math math_of(Combine combine);
/// The neutral element of `math_of(combine)`.
Scalar identity_of(Combine combine, DType dtype);

/// An item may have this many elements: offsets within one then fit in 32 bits.
inline constexpr std::int64_t kMaxFeatures = std::int64_t{1} << 27;

/// The result's type. Throws if the operands or attributes do not suit the operation.
/// `scan` is the operand's attributes, for ScanState and ScanFinal.
Type infer_type(const Sets& sets, Op op, std::span<const Type> operands, const Attributes& attrs,
                const Attributes* scan);

}  // namespace tiga::ir
