// Programs as text.
#include "ir/program.h"
#include "support/error.h"
#include "support/text.h"

namespace tiga::ir {
namespace {

std::string list(std::span<const Value> values) {
  return join(values, ", ", [](Value value) { return to_string(value); });
}

void print(std::ostream& out, const Program& program, const std::string& indent) {
  for (const Value value : program.values()) {
    out << indent << to_string(program, value) << "\n";
    if (program[value].op == Op::Scan) print(out, *program[value].attrs.body, indent + "  ");
  }
  out << indent << "return " << list(program.outputs()) << "\n";
}

}  // namespace

std::string to_string(Value value) { return cat("%", value.index()); }

std::string to_string(const Sets& sets, const Type& type) {
  return cat(sets.name(type.domain), " ", type.dtype,
             type.shape.empty() ? "" : to_string(type.shape));
}

std::string to_string(const Sets& sets, Map map) {
  const char* end = map.end == End::Src ? "src" : "dst";
  return sets.relations.size() == 1 ? end : cat(sets.name(sets.edges(map)), ".", end);
}

std::string_view mnemonic(const Node& node) {
  return node.op == Op::Math ? info(node.attrs.math).name : name_of(node.op);
}

std::vector<std::pair<std::string, std::string>> attributes_of(const Sets& sets, const Node& node) {
  const Attributes& attrs = node.attrs;
  switch (node.op) {
    case Op::Input:
    case Op::ScanState:
    case Op::ScanFinal: return {{"index", cat(attrs.index)}};
    case Op::Constant: return {{"value", cat(attrs.scalar)}};
    case Op::Degree:
    case Op::Gather: return {{"by", to_string(sets, attrs.map)}};
    case Op::Transpose: return {{"axes", to_string(attrs.shape)}};
    case Op::Slice: return {{"axis", cat(attrs.axis)}, {"start", cat(attrs.index)}};
    case Op::Concat: return {{"axis", cat(attrs.axis)}};
    case Op::Fold: return {{"combine", cat(name_of(attrs.combine))}, {"axis", cat(attrs.axis)}};
    case Op::Reduce:
      return {{"combine", cat(name_of(attrs.combine))}, {"by", to_string(sets, attrs.map)}};
    case Op::Scan:
      return {{"by", to_string(sets, attrs.map)}, {"order", attrs.reverse ? "reverse" : "forward"}};
    case Op::Iota:
    case Op::ItemId:
    case Op::Offset:
    case Op::Product:
    case Op::Lookup:
    case Op::Gram:
    case Op::TableSum:
    case Op::Math:
    case Op::Cast:
    case Op::StopGradient:
    case Op::Check:
    case Op::Broadcast:
    case Op::Reshape:
    case Op::Spread:
    case Op::Fetch:
    case Op::Join:
    case Op::Deliver:
    case Op::Total: return {};
  }
  bug("unknown operation");
}

std::string to_string(const Program& program, Value value) {
  const Node& node = program[value];
  std::vector<std::string> arguments;
  arguments.reserve(node.operands.size());
  for (const Value operand : node.operands) arguments.push_back(to_string(operand));
  for (const auto& [name, text] : attributes_of(program.sets(), node)) {
    arguments.push_back(cat(name, "=", text));
  }
  const std::string type = node.op == Op::Scan ? "" : ": " + to_string(program.sets(), node.type);
  return cat(to_string(value), type, " = ", mnemonic(node), "(", join(arguments), ")");
}

std::string to_string(const Program& program) {
  TextStream out;
  print(out, program, "");
  return out.str();
}

}  // namespace tiga::ir
