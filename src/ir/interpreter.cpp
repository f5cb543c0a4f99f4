#include "ir/interpreter.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "support/error.h"

namespace tiga::ir {
namespace {

using Index = std::int64_t;

Scalar combine(Combine how, DType dtype, Scalar a, Scalar b) {
  return evaluate(math_of(how), dtype, std::array{a, b});
}

/// Whether `challenger` takes the lead from `leader` in an ArgMax or ArgMin.
bool beats(Combine how, DType dtype, Scalar challenger, Scalar leader) {
  if (std::isnan(leader.as_real())) return false;
  const std::array pair{combine(how, dtype, leader, challenger), leader};
  return evaluate(Math::NotEqual, dtype, pair).as_integer() != 0;
}

Shape unravel(Index offset, const Shape& shape) {
  Shape position = strides_of(shape);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    position[axis] = offset / position[axis] % shape[axis];
  }
  return position;
}

class Interpreter {
 public:
  Interpreter(const Program& program, const World& world, std::span<const Array> inputs)
      : program_(program), world_(world), inputs_(inputs), arrays_(program), scans_(program) {}

  std::vector<Array> run() {
    for (const Value value : program_.values()) {
      const Node& node = program_[value];
      if (node.op == Op::Scan) {
        scans_[value] = scan(node);
        continue;
      }
      for (Index item = 0; item < count(node.type.domain); ++item) {
        for (Index offset = 0; offset < node.type.size(); ++offset) {
          arrays_[value].push_back(element(node, item, offset));
        }
      }
    }
    std::vector<Array> outputs;
    for (const Value output : program_.outputs()) outputs.push_back(arrays_[output]);
    return outputs;
  }

 private:
  struct ScanResult {
    std::vector<Array> states, finals;
  };

  [[nodiscard]] Index count(Domain domain) const { return world_.sizes.at(domain.index()); }

  [[nodiscard]] const std::vector<Index>& ends(Map map) const {
    const EdgeList& graph = world_.graphs.at(map.relation.index());
    return map.end == End::Src ? graph.src : graph.dst;
  }

  [[nodiscard]] std::vector<Index> row(Map map, Index node) const {
    std::vector<Index> edges;
    for (Index edge = 0; edge < std::ssize(ends(map)); ++edge) {
      if (ends(map)[edge] == node) edges.push_back(edge);
    }
    return edges;
  }

  [[nodiscard]] Scalar at(Value value, Index item, Index offset) const {
    const Type& type = program_.type(value);
    return arrays_[value].at((type.domain == kUniform ? 0 : item * type.size()) + offset);
  }

  [[nodiscard]] Scalar at(Value value, Index item, const Shape& position) const {
    const Shape& shape = program_.type(value).shape;
    Index offset = 0;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      offset = (offset * shape[axis]) + (shape[axis] == 1 ? 0 : position[axis]);
    }
    return at(value, item, offset);
  }

  [[nodiscard]] Scalar element(const Node& node, Index item, Index offset) const {
    const Attributes& attrs = node.attrs;
    const Value x = node.operands.empty() ? Value() : node.operands[0];
    const Index flat = (item * node.type.size()) + offset;
    switch (node.op) {
      case Op::Input: return inputs_[attrs.index].at(flat);
      case Op::Constant: return attrs.scalar;
      case Op::Iota: return Scalar::integer(offset).to(attrs.dtype);
      case Op::ItemId: return Scalar::integer(item).to(attrs.dtype);
      case Op::Degree: return degree(attrs, item);
      case Op::Offset: bug("the interpreter's graphs are lists of edges, which have no offsets");
      case Op::Math: return math(node, item, offset);
      case Op::Cast:
        return at(x, item, offset).to(attrs.dtype == DType::F32 ? DType::F64 : attrs.dtype);
      case Op::Check:
        if (at(node.operands[1], item, offset).as_integer() == 0) {
          raise(attrs.fault, at(x, item, offset).as_integer(), attrs.length);
        }
        return at(x, item, offset);
      case Op::StopGradient:
      case Op::Reshape:
      case Op::Spread: return at(x, item, offset);
      case Op::Broadcast:
      case Op::Transpose:
      case Op::Slice:
      case Op::Concat:
      case Op::Fold: return along_axes(node, item, unravel(offset, node.type.shape));
      case Op::Product: return product(node, item, offset);
      case Op::Lookup:
        return at(x, 0, (table_row(node, program_.type(x), item) * node.type.size()) + offset);
      case Op::Total:
      case Op::Gram:
      case Op::TableSum: return total(node, offset);
      case Op::Gather: return at(x, ends(attrs.map).at(item), offset);
      case Op::Reduce: return reduce(node, item, offset);
      case Op::Fetch:
      case Op::Join:
      case Op::Deliver: return exchange(node, item, offset);
      case Op::ScanState: return scans_[x].states.at(attrs.index).at(flat);
      case Op::ScanFinal: return scans_[x].finals.at(attrs.index).at(flat);
      case Op::Scan: break;
    }
    bug("an operation with no elements");
  }

  [[nodiscard]] Scalar degree(const Attributes& attrs, Index item) const {
    const std::vector<Index>& owners = world_.graphs.at(attrs.map.relation.index()).owners;
    return Scalar::integer(std::ranges::count(ends(attrs.map), item, [&](Index end) {
      return attrs.domain == kUniform ? end : owners.at(end);
    }));
  }

  [[nodiscard]] Scalar exchange(const Node& node, Index item, Index offset) const {
    const std::vector<Index>& owners = world_.graphs.at(node.attrs.map.relation.index()).owners;
    const Index first = std::ssize(owners) - count(program_.sets().relation(node.attrs.map).halo);
    const Value x = node.operands[0];
    if (node.op == Op::Fetch) return at(x, owners.at(first + item), offset);
    if (node.op == Op::Join) {
      return item < first ? at(x, owners.at(item), offset)
                          : at(node.operands[1], item - first, offset);
    }
    double sum = 0;
    for (Index copy = 0; copy < std::ssize(owners); ++copy) {
      if (owners[copy] == item) sum += at(x, copy, offset).as_real();
    }
    return Scalar::real(sum);
  }

  [[nodiscard]] Scalar math(const Node& node, Index item, Index offset) const {
    std::vector<Scalar> operands;
    operands.reserve(node.operands.size());
    for (const Value operand : node.operands) operands.push_back(at(operand, item, offset));
    return evaluate(node.attrs.math, program_.type(node.operands.back()).dtype, operands);
  }

  [[nodiscard]] Scalar along_axes(const Node& node, Index item, const Shape& position) const {
    const Attributes& attrs = node.attrs;
    auto x = node.operands.begin();
    const auto extent = [&] { return program_.type(*x).shape[attrs.axis]; };
    Shape from = position;
    if (node.op == Op::Transpose) {
      for (std::size_t axis = 0; axis < from.size(); ++axis)
        from[attrs.shape[axis]] = position[axis];
    } else if (node.op == Op::Slice) {
      from[attrs.axis] += attrs.index;
    } else if (node.op == Op::Concat) {
      for (; from[attrs.axis] >= extent(); ++x) from[attrs.axis] -= extent();
    }
    Scalar result = at(*x, item, from);
    while (node.op == Op::Fold && ++from[attrs.axis] < extent()) {
      result = combine(attrs.combine, node.type.dtype, result, at(*x, item, from));
    }
    return result;
  }

  [[nodiscard]] Scalar product(const Node& node, Index item, Index offset) const {
    const Shape& matrix = program_.type(node.operands[1]).shape;
    double sum = 0;
    for (Index k = 0; k < matrix[0]; ++k) {
      sum += at(node.operands[0], item, (offset / matrix[1] * matrix[0]) + k).as_real() *
             at(node.operands[1], 0, (k * matrix[1]) + (offset % matrix[1])).as_real();
    }
    return Scalar::real(sum);
  }

  [[nodiscard]] Index table_row(const Node& node, const Type& table, Index item) const {
    return std::clamp<Index>(at(node.operands[1], item, 0).as_integer(), 0, table.shape[0] - 1);
  }

  /// What one item adds to an element of a total.
  [[nodiscard]] double share(const Node& node, Index item, Index offset) const {
    const Value x = node.operands[0];
    const Index size = program_.type(x).size();
    if (node.op == Op::Total) return at(x, item, offset).as_real();
    if (node.op == Op::TableSum) {
      return table_row(node, node.type, item) == offset / size
                 ? at(x, item, offset % size).as_real()
                 : 0;
    }
    const Shape& matrix = node.type.shape;
    double sum = 0;
    for (Index m = 0; m < size / matrix[0]; ++m) {
      sum += at(x, item, (m * matrix[0]) + (offset / matrix[1])).as_real() *
             at(node.operands[1], item, (m * matrix[1]) + (offset % matrix[1])).as_real();
    }
    return sum;
  }

  [[nodiscard]] Scalar total(const Node& node, Index offset) const {
    double sum = 0;
    for (Index item = 0; item < count(program_.type(node.operands[0]).domain); ++item) {
      sum += share(node, item, offset);
    }
    return Scalar::real(sum);
  }

  [[nodiscard]] Scalar reduce(const Node& node, Index item, Index offset) const {
    const Combine how = node.attrs.combine;
    const Value x = node.operands[0];
    const DType dtype = program_.type(x).dtype;
    Scalar result = identity_of(how, dtype);
    Index winner = -1;
    for (const Index edge : row(node.attrs.map, item)) {
      const Scalar message = at(x, edge, offset);
      if (is_arg(how) && (winner < 0 || beats(how, dtype, message, result))) winner = edge;
      result = combine(how, dtype, result, message);
    }
    return is_arg(how) ? Scalar::integer(winner) : result;
  }

  [[nodiscard]] Array item_of(Value value, Index item) const {
    Array elements;
    for (Index offset = 0; offset < program_.type(value).size(); ++offset) {
      elements.push_back(at(value, item, offset));
    }
    return elements;
  }

  [[nodiscard]] ScanResult scan(const Node& node) const {
    const Program& body = *node.attrs.body;
    const std::size_t states = body.outputs().size();
    const World one_edge{.sizes = std::vector<Index>(world_.sizes.size(), 1)};
    ScanResult result{.states = {}, .finals = std::vector<Array>(states)};
    for (std::size_t k = 0; k < states; ++k) {
      result.states.emplace_back(count(node.type.domain) * body.inputs()[k].size());
    }
    std::vector<Array> arguments(node.operands.size());
    for (Index item = 0; item < count(program_.sets().nodes(node.attrs.map)); ++item) {
      for (std::size_t k = 0; k < states; ++k) arguments[k] = item_of(node.operands[k], item);
      std::vector<Index> edges = row(node.attrs.map, item);
      if (node.attrs.reverse) std::ranges::reverse(edges);
      for (const Index edge : edges) {
        for (std::size_t k = 0; k < states; ++k) {
          std::ranges::copy(arguments[k],
                            result.states[k].begin() + edge * std::ssize(arguments[k]));
        }
        for (std::size_t k = states; k < arguments.size(); ++k) {
          arguments[k] = item_of(node.operands[k], edge);
        }
        std::ranges::move(interpret(body, one_edge, arguments), arguments.begin());
      }
      for (std::size_t k = 0; k < states; ++k) {
        std::ranges::copy(arguments[k], std::back_inserter(result.finals[k]));
      }
    }
    return result;
  }

  const Program& program_;
  const World& world_;
  std::span<const Array> inputs_;
  PerValue<Array> arrays_;
  PerValue<ScanResult> scans_;
};

}  // namespace

std::vector<Array> interpret(const Program& program, const World& world,
                             std::span<const Array> inputs) {
  invariant(inputs.size() == program.inputs().size(), "wrong number of inputs");
  return Interpreter(program, world, inputs).run();
}

}  // namespace tiga::ir
