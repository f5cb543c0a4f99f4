#include "cpu/ports.h"

#include <algorithm>

#include "support/arithmetic.h"

namespace tiga::cpu {

using ir::Value;

Ports::Ports(kernel::Builder& builder, const ir::Program& program, const plan::Step& step,
             Needs& needs)
    : b_(builder),
      program_(program),
      step_(step),
      needs_(needs),
      arguments_(b_.parameter(kPointer)),
      work_(b_.parameter(kPointer)) {}

Val Ports::field(Val record, std::size_t offset, kernel::Type type) const {
  return b_.read(b_.offset(record, static_cast<std::int64_t>(offset)), type);
}

Val Ports::slot_field(std::size_t slot, std::size_t offset, kernel::Type type) const {
  return field(argument(offsetof(Arguments, slots), kPointer), (slot * sizeof(Slot)) + offset,
               type);
}

Val Ports::array_of(Value value) const {
  const auto found = std::ranges::find(step_.writes, value);
  if (found == step_.writes.end()) return {};
  return slot_field(step_.reads.size() + (found - step_.writes.begin()), offsetof(Slot, data),
                    kPointer);
}

Topology Ports::topology() const {
  const Val id_use = argument(offsetof(Arguments, id_use));
  return {.map = step_.map,
          .index_type = program_.sets().relation(step_.map).index_type,
          .offsets = argument(offsetof(Arguments, offsets), kPointer),
          .neighbours = argument(offsetof(Arguments, neighbours), kPointer),
          .edge_ids = argument(offsetof(Arguments, edge_ids), kPointer),
          .has_ids = not_equal(id_use, static_cast<int>(EdgeIds::None)),
          .fields_by_id = equal(id_use, static_cast<int>(EdgeIds::Stored)),
          .is_local = not_equal(argument(offsetof(Arguments, is_local)), 0),
          .is_regular = not_equal(argument(offsetof(Arguments, is_regular)), 0),
          .others = argument(offsetof(Arguments, others))};
}

std::map<Value, Place> Ports::reads() const {
  std::map<Value, Place> places;
  for (std::size_t slot = 0; slot < step_.reads.size(); ++slot) {
    const ir::Node& node = program_[step_.reads[slot]];
    Place place =
        Place::rows(slot_field(slot, offsetof(Slot, data), kPointer), indexing_of(node), node.type);
    place.read_only = true;
    if (node.op == ir::Op::Input && program_.sets().relation_of(node.type.domain)) {
      place.item_stride = slot_field(slot, offsetof(Slot, stride), kIndex);
    }
    places.emplace(step_.reads[slot], place);
  }
  return places;
}

Outlet Ports::item_outlet(const Goal& goal, const Yield& yield, Val first) const {
  const ir::Type& type = program_.type(yield.value);
  if (goal.kind != GoalKind::Write) {
    const auto [entry, is_new] = needs_.offsets.try_emplace(yield.value, needs_.totals_record);
    if (is_new) needs_.totals_record += round_up(type.bytes(), kAlignment);
    return {Place::rows(b_.offset(work(offsetof(Work, totals), kPointer), entry->second),
                        Indexing::Fixed, type)};
  }
  if (yield.value == goal.source) return {Place::rows(array_of(yield.value), Indexing::Id, type)};

  const std::int64_t offset = needs_.offsets[yield.value] = needs_.spill_record;
  needs_.spill_record += round_up(type.bytes(), sizeof(double));
  const Val origin = work(offsetof(Work, first_edge));
  const Val capacity =
      (work(offsetof(Work, end_edge)) - origin + (kCapacityUnit - 1)) & -kCapacityUnit;
  const Val array = b_.offset(work(offsetof(Work, spill), kPointer), capacity, offset);
  return {Place::rows(b_.offset(array, first - origin, type.bytes()), Indexing::Slot, type)};
}

}  // namespace tiga::cpu
