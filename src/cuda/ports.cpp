#include "cuda/ports.h"

#include <algorithm>

#include "support/error.h"

namespace tiga::cuda {
namespace {

bool is_address(Argument argument) {
  using enum Argument;
  constexpr std::array kAddresses{Status,     Scratch,     EdgeScratch, Works,  Offsets,
                                  Neighbours, EdgeIds,     Pieces,      Starts, GivenStarts,
                                  Firsts,     GivenFirsts, Grid};
  return std::ranges::find(kAddresses, argument) != kAddresses.end();
}

}  // namespace

Ports::Ports(Builder& builder, const ir::Program& program, const plan::Step& step)
    : b_(builder), program_(program), step_(step) {
  const std::int64_t slots = std::ssize(step.reads) + std::ssize(step.writes);
  if (slots > kMaxSlots) {
    fail(ErrorKind::Value, "a fused step uses ", slots,
         " tensors and numbers, and on CUDA the limit is ", kMaxSlots,
         "; stack them into fewer tensors");
  }
  for (int i = 0; i < static_cast<int>(Argument::Count); ++i) {
    arguments_.push_back(b_.parameter(is_address(static_cast<Argument>(i)) ? kPointer : kIndex));
  }
  for (std::int64_t slot = 0; slot < slots; ++slot) {
    data_.push_back(b_.parameter(kPointer));
    strides_.push_back(b_.parameter(kIndex));
  }
}

Val Ports::argument(Argument which) const {
  const Val word = arguments_[static_cast<std::size_t>(which)];
  return is_address(which) || which == Argument::TeamBytes ? word : b_.to_index(word);
}

Val Ports::rule_entry(Argument array, Val index) const {
  return b_.to_index(b_.read(b_.offset(argument(array), index, size_of(DType::I64)), {DType::I64}));
}

Val Ports::work_field(Val work, WorkField field) const {
  const DType dtype = program_.sets().relation(step_.map).index_type;
  const Val record = b_.offset(argument(Argument::Works), work, kWorkFields * size_of(dtype));
  const Val fields = b_.read(record, {dtype, kWorkFields});
  const Val index = b_.to_index(b_.extract(fields, static_cast<int>(field)));
  const bool is_row = field == WorkField::FirstRow || field == WorkField::EndRow;
  return is_row ? index + argument(Argument::FirstRow) : index;
}

Topology Ports::topology() const {
  const Val id_use = argument(Argument::IdUse);
  return {.map = step_.map,
          .index_type = program_.sets().relation(step_.map).index_type,
          .offsets = argument(Argument::Offsets),
          .neighbours = argument(Argument::Neighbours),
          .edge_ids = argument(Argument::EdgeIds),
          .has_ids = not_equal(id_use, static_cast<int>(EdgeIds::None)),
          .fields_by_id = equal(id_use, static_cast<int>(EdgeIds::Stored))};
}

std::map<ir::Value, Place> Ports::reads() const {
  std::map<ir::Value, Place> places;
  for (std::size_t slot = 0; slot < step_.reads.size(); ++slot) {
    const ir::Node& node = program_[step_.reads[slot]];
    const ir::Type& type = node.type;
    const bool is_uniform = type.domain == ir::kUniform;
    Place place = Place::rows(data_[slot], indexing_of(node), type);
    place.read_only = true;
    if (node.op == ir::Op::Input && program_.sets().relation_of(type.domain))
      place.item_stride = strides_[slot];
    if (node.op == ir::Op::Input && is_uniform && type.shape.empty() &&
        type.bytes() == size_of(kIndex.dtype)) {
      const Val bits = b_.intrinsic("number", {data_[slot], strides_[slot]}, kIndex);
      place.held = b_.bitcast(bits, type.dtype);
    }
    places.emplace(step_.reads[slot], place);
  }
  return places;
}

Val Ports::array_of(ir::Value value) const {
  const auto found = std::ranges::find(step_.writes, value);
  return found == step_.writes.end() ? Val()
                                     : data_[step_.reads.size() + (found - step_.writes.begin())];
}

}  // namespace tiga::cuda
