#include "cpu/frame.h"

#include "cpu/elementary.h"
#include "kernel/abi.h"

namespace tiga::cpu {

Val VectorLanes::math(ir::Math math, Vals operands) {
  return cpu::math(machine_.target, math, std::move(operands));
}

void VectorLanes::report(ir::Fault fault, Val culprit, std::int64_t length) {
  Builder& b = machine_.builder;
  b.store(b.offset(machine_.status, offsetof(Status, fault)),
          b.index(static_cast<std::int64_t>(fault)));
  b.store(b.offset(machine_.status, offsetof(Status, value)), culprit);
  b.store(b.offset(machine_.status, offsetof(Status, length)), b.index(length));
}

std::map<ir::Value, Place> place_stored(const ir::Program& program, const Stages& stages,
                                        Arena& arena, Val capacity) {
  std::map<ir::Value, Place> places;
  for (const ir::Value value : stages.stored) {
    const ir::Type& type = program.type(value);
    Place place = Place::rows(arena.take(type.bytes()), Indexing::Slot, type);
    place.padded = true;
    if (type.size() <= stages.narrow) {
      place.item_stride = capacity.with(size_of(type.dtype));
      place.plane_stride = capacity * size_of(type.dtype);
    }
    places.emplace(value, place);
  }
  return places;
}

}  // namespace tiga::cpu
