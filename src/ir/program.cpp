#include "ir/program.h"

#include "support/error.h"

namespace tiga::ir {
namespace {

void mix(std::size_t& hash, auto part) {
  hash = (hash ^ static_cast<std::size_t>(part)) * 0x9e3779b97f4a7c15;
  hash ^= hash >> 32;
}

}  // namespace

std::size_t hash_of(const Node& node) {
  std::size_t hash = 0;
  mix(hash, node.op);
  mix(hash, node.attrs.math);
  mix(hash, node.attrs.index);
  mix(hash, node.attrs.scalar.bits());
  mix(hash, node.type.dtype);
  for (const std::int64_t extent : node.type.shape) mix(hash, extent);
  for (const Value operand : node.operands) mix(hash, operand.index());
  return hash;
}

std::size_t hash_of(const Program& program) {
  std::size_t hash = 0;
  for (const Node& node : program.nodes()) mix(hash, hash_of(node));
  for (const Value output : program.outputs()) mix(hash, output.index());
  return hash;
}

PerValue<bool> reachable(const Program& program, std::span<const Value> roots) {
  return reachable(program, roots, [](Value) { return false; });
}

Type infer_type(const Program& program, const Node& node) {
  std::vector<Type> operands;
  const Attributes* scan = nullptr;
  for (const Value operand : node.operands) {
    operands.push_back(program.type(operand));
    if (program[operand].op == Op::Scan) scan = &program[operand].attrs;
  }
  invariant(scan == nullptr || node.op == Op::ScanState || node.op == Op::ScanFinal,
            "a scan is used as a value");
  return infer_type(program.sets(), node.op, operands, node.attrs, scan);
}

void verify(const Program& program) {
  for (const Value value : program.values()) {
    const Node& node = program[value];
    for (const Value operand : node.operands) invariant(operand < value, "use before definition");
    try {
      invariant(infer_type(program, node) == node.type, "a value's recorded type is wrong");
    } catch (const Error& error) {
      bug(cat(to_string(value), " is ill typed: ", error.what()));
    }
    if (node.op == Op::Input) {
      invariant(program.inputs().at(node.attrs.index) == node.type, "an input's type is wrong");
    }
    if (node.op == Op::Scan) verify(*node.attrs.body);
  }
  for (const Value output : program.outputs()) {
    invariant(output.index() < program.size() && program[output].op != Op::Scan, "a bad output");
  }
}

}  // namespace tiga::ir
