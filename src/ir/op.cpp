#include "ir/op.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "ir/program.h"
#include "support/error.h"

namespace tiga::ir {
namespace {

/// What a typing rule sees.
struct Use {
  const Sets& sets;
  Op op;
  std::span<const Type> in;
  const Attributes& attrs;
  const Attributes* scan;

  void require(bool holds, std::string_view what) const {
    if (holds) return;
    const auto show = [&](const Type& type) { return to_string(sets, type); };
    fail(ErrorKind::Value, name_of(op), "(", join(in, ", ", show), "): ", what);
  }

  /// The domain of operands that are each on it or uniform.
  [[nodiscard]] Domain common_domain() const {
    const Domain domain = std::ranges::max(in, {}, &Type::domain).domain;
    for (const Type& type : in) {
      require(type.domain == domain || type.domain == kUniform, "operands are on different sets");
    }
    return domain;
  }

  [[nodiscard]] Type with_shape(Shape shape) const {
    return {in[0].domain, in[0].dtype, std::move(shape)};
  }

  [[nodiscard]] Type with_extent(std::int64_t extent) const {
    require(attrs.axis < in[0].shape.size(), "no such axis");
    Type type = in[0];
    type.shape[attrs.axis] = extent;
    return type;
  }
};

Type declared(const Use& use) { return {use.attrs.domain, use.attrs.dtype, use.attrs.shape}; }
Type unchanged(const Use& use) { return use.in[0]; }

Type item_id(const Use& use) { return {use.attrs.domain, use.attrs.dtype, {}}; }

Type degree(const Use& use) {
  const Domain nodes =
      use.attrs.domain == kUniform ? use.sets.nodes(use.attrs.map) : use.attrs.domain;
  return {nodes, use.sets.relation(use.attrs.map).index_type, {}};
}

Type math(const Use& use) {
  std::vector<DType> dtypes;
  for (const Type& type : use.in) {
    use.require(type.shape == use.in[0].shape, "shapes differ");
    dtypes.push_back(type.dtype);
  }
  return {use.common_domain(), result_type(use.attrs.math, dtypes), use.in[0].shape};
}

Type cast(const Use& use) { return {use.in[0].domain, use.attrs.dtype, use.in[0].shape}; }

Type check(const Use& use) {
  use.require(use.in[1] == Type{use.in[0].domain, DType::Bool, use.in[0].shape},
              "the condition must be bool, and of the value's set and shape");
  return use.in[0];
}

Type broadcast(const Use& use) {
  const auto grows = [](std::int64_t from, std::int64_t to) { return from == to || from == 1; };
  use.require(std::ranges::equal(use.in[0].shape, use.attrs.shape, grows),
              "only axes of extent 1 can grow");
  return use.with_shape(use.attrs.shape);
}

Type reshape(const Use& use) {
  use.require(use.in[0].size() == size_of(use.attrs.shape), "the new shape has another size");
  return use.with_shape(use.attrs.shape);
}

Type transpose(const Use& use) {
  Shape axes(use.in[0].shape.size());
  std::iota(axes.begin(), axes.end(), 0);
  use.require(std::ranges::is_permutation(axes, use.attrs.shape), "not an order of the axes");
  Shape shape;
  for (const std::int64_t axis : use.attrs.shape) shape.push_back(use.in[0].shape[axis]);
  return use.with_shape(shape);
}

Type slice(const Use& use) {
  const Attributes& attrs = use.attrs;
  Type type = use.with_extent(attrs.length);
  use.require(attrs.index >= 0 && attrs.length <= use.in[0].shape[attrs.axis] - attrs.index,
              "out of range");
  return type;
}

Type concat(const Use& use) {
  Type type = use.with_extent(0);
  for (const Type& part : use.in) {
    use.require(part.shape.size() == type.shape.size(), "ranks differ");
    const std::int64_t extent = part.shape[use.attrs.axis];
    use.require(part == use.with_extent(extent), "parts differ in more than the joined axis");
    type.shape[use.attrs.axis] += extent;
  }
  return type;
}

void require_combinable(const Use& use) {
  const std::array dtypes{use.in[0].dtype, use.in[0].dtype};
  result_type(math_of(use.attrs.combine), dtypes);
}

Type fold(const Use& use) {
  use.require(!is_arg(use.attrs.combine) && use.attrs.combine != Combine::Prod,
              "features fold by sum, max or min");
  require_combinable(use);
  return use.with_extent(1);
}

Type product(const Use& use) {
  const Type& matrix = use.in[1];
  Type type = use.in[0];
  use.require(is_float(type.dtype) && matrix.dtype == type.dtype,
              "the operands must be floats of one type");
  use.require(matrix.domain == kUniform && matrix.shape.size() == 2 && !type.shape.empty() &&
                  type.shape.back() == matrix.shape[0],
              "the matrix must be uniform, with a row for each feature");
  type.shape.back() = matrix.shape[1];
  return type;
}

void require_index(const Use& use) {
  use.require(is_integer(use.in[1].dtype) && use.in[1].shape.empty(), "an index is one integer");
}

Type lookup(const Use& use) {
  const Shape& table = use.in[0].shape;
  require_index(use);
  use.require(use.in[0].domain == kUniform && !table.empty() && table[0] > 0,
              "the table must be uniform, and have rows");
  return {use.in[1].domain, use.in[0].dtype, {table.begin() + 1, table.end()}};
}

Type spread(const Use& use) {
  use.require(use.in[0].domain == kUniform, "the operand must be uniform");
  return {use.attrs.domain, use.in[0].dtype, use.in[0].shape};
}

Type total(const Use& use) {
  use.require(use.in[0].domain != kUniform && is_float(use.in[0].dtype),
              "the operand must be floats on nodes or edges");
  return {kUniform, use.in[0].dtype, use.in[0].shape};
}

Type gram(const Use& use) {
  Type like = use.in[0];
  use.require(!like.shape.empty() && !use.in[1].shape.empty(), "the operands need a feature axis");
  const std::int64_t rows = std::exchange(like.shape.back(), use.in[1].shape.back());
  use.require(like == use.in[1] && is_float(like.dtype),
              "the operands differ in more than the last axis");
  return {kUniform, like.dtype, {rows, like.shape.back()}};
}

Type table_sum(const Use& use) {
  require_index(use);
  use.require(use.in[0].domain == use.in[1].domain && is_float(use.in[0].dtype),
              "the values must be floats, beside their indices");
  Type type{kUniform, use.in[0].dtype, use.in[0].shape};
  type.shape.insert(type.shape.begin(), use.attrs.length);
  return type;
}

Type gather(const Use& use) {
  use.require(use.in[0].domain == use.sets.nodes(use.attrs.map), "not on the map's nodes");
  return {use.sets.edges(use.attrs.map), use.in[0].dtype, use.in[0].shape};
}

Type reduce(const Use& use) {
  const Map map = use.attrs.map;
  use.require(use.in[0].domain == use.sets.edges(map), "not on the map's edges");
  require_combinable(use);
  const DType ids = use.sets.relation(map).index_type;
  return {use.sets.nodes(map), is_arg(use.attrs.combine) ? ids : use.in[0].dtype, use.in[0].shape};
}

Type moved(const Use& use, Domain Relation::* from, Domain Relation::* to) {
  const Relation& relation = use.sets.relation(use.attrs.map);
  use.require(relation.owned && use.in[0].domain == relation.*from, "not on the part's sources");
  return {relation.*to, use.in[0].dtype, use.in[0].shape};
}

Type fetch(const Use& use) { return moved(use, &Relation::owned, &Relation::halo); }
Type deliver(const Use& use) { return moved(use, &Relation::src, &Relation::owned); }

Type join_halo(const Use& use) {
  use.require(use.in[1] == fetch(use), "the halo is of another type");
  return moved(use, &Relation::owned, &Relation::src);
}

Type scan(const Use& use) {
  const Program& body = *use.attrs.body;
  const Domain edges = use.sets.edges(use.attrs.map);
  use.require(body.inputs().size() == use.in.size() && body.outputs().size() <= use.in.size(),
              "the body takes other operands");
  for (std::size_t i = 0; i < use.in.size(); ++i) {
    Type seen = use.in[i];
    if (i < body.outputs().size()) {
      use.require(seen.domain == use.sets.nodes(use.attrs.map), "states start on the nodes");
      seen.domain = edges;
      use.require(body.type(body.outputs()[i]) == seen, "a state changes its type");
    }
    use.require(body.inputs()[i] == seen && (seen.domain == edges || seen.domain == kUniform),
                "the body takes other types");
  }
  for (const Node& node : body.nodes()) {
    use.require(is_itemwise(node.op) || node.op == Op::Input || node.op == Op::Spread ||
                    node.type.domain == kUniform,
                "the body must work on one edge");
  }
  return {edges, DType::Bool, {}};
}

Type scan_state(const Use& use) {
  use.require(use.scan != nullptr && use.attrs.index < std::ssize(use.scan->body->outputs()),
              "not a state of a scan");
  return use.scan->body->inputs().at(use.attrs.index);
}

Type scan_final(const Use& use) {
  Type type = scan_state(use);
  type.domain = use.sets.nodes(use.scan->map);
  return type;
}

constexpr int kOneOrMore = -1;

struct OpInfo {
  Op op;
  std::string_view name;
  OpClass kind;
  int arity;
  Type (*type)(const Use&);
};

using enum OpClass;

constexpr auto kOpTable = std::to_array<OpInfo>({
    {Op::Input, "input", Leaf, 0, declared},
    {Op::Constant, "constant", Leaf, 0, declared},
    {Op::Iota, "iota", Leaf, 0, declared},
    {Op::ItemId, "item_id", Leaf, 0, item_id},
    {Op::Degree, "degree", Leaf, 0, degree},
    {Op::Offset, "offset", Leaf, 0, declared},
    {Op::Math, "math", Elementwise, kOneOrMore, math},
    {Op::Cast, "cast", Elementwise, 1, cast},
    {Op::StopGradient, "stop_gradient", Elementwise, 1, unchanged},
    {Op::Check, "check", Elementwise, 2, check},
    {Op::Broadcast, "broadcast", View, 1, broadcast},
    {Op::Reshape, "reshape", View, 1, reshape},
    {Op::Transpose, "transpose", View, 1, transpose},
    {Op::Slice, "slice", View, 1, slice},
    {Op::Concat, "concat", Feature, kOneOrMore, concat},
    {Op::Fold, "fold", Feature, 1, fold},
    {Op::Product, "product", Feature, 2, product},
    {Op::Lookup, "lookup", Feature, 2, lookup},
    {Op::Spread, "spread", Relational, 1, spread},
    {Op::Total, "total", Relational, 1, total},
    {Op::Gram, "gram", Relational, 2, gram},
    {Op::TableSum, "table_sum", Relational, 2, table_sum},
    {Op::Gather, "gather", Relational, 1, gather},
    {Op::Reduce, "reduce", Relational, 1, reduce},
    {Op::Fetch, "fetch", Relational, 1, fetch},
    {Op::Join, "join", Relational, 2, join_halo},
    {Op::Deliver, "deliver", Relational, 1, deliver},
    {Op::Scan, "scan", Relational, kOneOrMore, scan},
    {Op::ScanState, "scan_state", Relational, 1, scan_state},
    {Op::ScanFinal, "scan_final", Relational, 1, scan_final},
});

static_assert(std::ranges::is_sorted(kOpTable, {}, &OpInfo::op) &&
              kOpTable.size() == static_cast<std::size_t>(Op::ScanFinal) + 1);

const OpInfo& info(Op op) { return kOpTable.at(static_cast<std::size_t>(op)); }

/// Whether an operation computes nothing from its operands, and so may have half floats.
bool only_moves(Op op) {
  return info(op).kind == View || op == Op::Cast || op == Op::Gather || op == Op::Spread ||
         op == Op::Fetch || op == Op::Join;
}

void check_size(const Shape& shape) {
  double size = 1;
  for (const std::int64_t extent : shape) {
    if (extent < 0) fail(ErrorKind::Value, "shape ", to_string(shape), " has a negative extent");
    size *= static_cast<double>(std::max<std::int64_t>(extent, 1));
  }
  if (size > kMaxFeatures) {
    fail(ErrorKind::Memory, "a value of shape ", to_string(shape), " has more than ", kMaxFeatures,
         " elements for one node or edge; split its features over several calls");
  }
}

}  // namespace

bool Body::operator==(const Body& other) const {
  return program == other.program || (program && other.program && *program == *other.program);
}

void raise(Fault fault, std::int64_t value, std::int64_t length) {
  switch (fault) {
    case Fault::DivisionByZero:
      fail(ErrorKind::ZeroDivision,
           "integer division or remainder by zero; guard the divisor with torch.where, or divide "
           "floats");
    case Fault::IndexOutOfRange:
      fail(ErrorKind::Index, "index ", value, " is out of range for a table of ", length,
           " rows; correct the field that holds it, or use a larger table");
    case Fault::None: break;
  }
  bug("unknown fault");
}

std::string_view name_of(Op op) { return info(op).name; }
OpClass class_of(Op op) { return info(op).kind; }
bool is_itemwise(Op op) { return class_of(op) != Leaf && class_of(op) != Relational; }

std::string_view name_of(Combine combine) {
  constexpr std::array kNames{"sum", "prod", "max", "min", "argmax", "argmin"};
  return kNames.at(static_cast<std::size_t>(combine));
}

Math math_of(Combine combine) {
  switch (combine) {
    case Combine::Sum: return Math::Add;
    case Combine::Prod: return Math::Mul;
    case Combine::Max:
    case Combine::ArgMax: return Math::Max;
    case Combine::Min:
    case Combine::ArgMin: return Math::Min;
  }
  bug("unknown reduction");
}

Scalar identity_of(Combine combine, DType dtype) {
  const Math math = math_of(combine);
  if (math == Math::Max) return Scalar::lowest(dtype);
  if (math == Math::Min) return Scalar::highest(dtype);
  return Scalar::integer(math == Math::Mul ? 1 : 0).to(dtype);
}

Type infer_type(const Sets& sets, Op op, std::span<const Type> operands, const Attributes& attrs,
                const Attributes* scan) {
  const Use use{sets, op, operands, attrs, scan};
  const int arity = info(op).arity;
  use.require(arity == kOneOrMore ? !operands.empty() : std::ssize(operands) == arity,
              "wrong number of operands");
  use.require(only_moves(op) || std::ranges::none_of(operands, is_half, &Type::dtype),
              "half floats are only for storage; cast them to f32 first");
  if (op != Op::Transpose) check_size(attrs.shape);
  Type type = info(op).type(use);
  check_size(type.shape);
  invariant(type.domain.index() < sets.domains.size(), "a value on an unknown domain");
  return type;
}

}  // namespace tiga::ir
