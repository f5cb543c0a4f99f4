#include "ir/embed.h"

#include "ir/builder.h"

namespace tiga::ir {

Program embed(const Program& program, const Embedding& embedding) {
  std::vector<Type> inputs = program.inputs();
  for (Type& type : inputs) type.domain = embedding.domains.at(type.domain.index());
  Builder builder(*embedding.sets, std::move(inputs));
  const auto move = [&](Builder&, Value value, const Image& image) {
    Node node = program[value];
    Attributes& attrs = node.attrs;
    for (Value& operand : node.operands) operand = image[operand];
    attrs.domain = embedding.domains.at(attrs.domain.index());
    if (attrs.map.relation) attrs.map.relation = embedding.relations.at(attrs.map.relation.index());
    if (node.op == Op::Scan) {
      attrs.body = {std::make_shared<const Program>(embed(*attrs.body, embedding))};
    }
    return builder.apply(node.op, std::move(node.operands), std::move(attrs));
  };
  return builder.finish(copy(builder, program, program.outputs(), move));
}

}  // namespace tiga::ir
