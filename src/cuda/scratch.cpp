#include "cuda/scratch.h"

#include <algorithm>

#include "cuda/target.h"
#include "support/arithmetic.h"

namespace tiga::cuda {
namespace {

using namespace kernel;
using ir::Value;

/// Marks the stored values that a stage reads or writes, among others.
ir::PerValue<bool> touched_by(const ir::Program& program, const Stage& stage,
                              std::span<const Goal> goals, const Stages& stages) {
  ir::PerValue<bool> is_stored(program);
  for (const Value value : stages.stored) is_stored[value] = true;
  std::vector<Value> roots;
  for (const Sink& sink : stage.sinks) {
    roots.push_back(sink.from.value);
    if (sink.stored) roots.push_back(sink.stored);
    if (sink.stored == sink.from.value)
      std::ranges::copy(program[sink.stored].operands, std::back_inserter(roots));
    if (!sink.stored && stage.kind != StageKind::Scan && goals[sink.goal].partner)
      roots.push_back(goals[sink.goal].partner);
  }
  for (const Value value : stages.stored) {
    const ir::Node& node = program[value];
    if (node.op == ir::Op::ScanState && node.operands[0] == roots[0]) roots.push_back(value);
  }
  return reachable(program, roots, [&](Value value) { return is_stored[value]; });
}

/// An odd number of vectors, so that the same feature of neighbouring items lies in other banks.
std::int64_t padded(std::int64_t bytes) {
  return bytes % (2 * kVectorBytes) == 0 ? bytes + kVectorBytes : bytes;
}

}  // namespace

Layout::Layout(const ir::Program& program, const Stages& stages, std::span<const Goal> goals,
               bool is_single) {
  for (const Value value : stages.stored) {
    const ir::Type& type = program.type(value);
    const bool is_narrow = type.size() <= stages.narrow;
    arrays_.push_back({.value = value,
                       .type = type,
                       .is_narrow = is_narrow,
                       .stride = is_narrow ? type.bytes() : padded(type.bytes()),
                       .first_stage = stages.stages.size()});
  }
  for (std::size_t i = 0; i < stages.stages.size(); ++i) {
    const ir::PerValue<bool> touched = touched_by(program, stages.stages[i], goals, stages);
    for (Array& array : arrays_) {
      if (!touched[array.value]) continue;
      array.first_stage = std::min(array.first_stage, i);
      array.last_stage = i;
    }
  }

  // The largest go first, each into the lowest gap among those that live at the same time.
  std::ranges::stable_sort(arrays_, std::greater{}, &Array::stride);
  std::multimap<std::int64_t, const Array*> by_offset;
  for (Array& array : arrays_) {
    const std::int64_t size =
        round_up(array.stride, is_single ? kVectorBytes : kVectorBytes / kRoomUnit);
    for (const auto& [offset, other] : by_offset) {
      if (other->last_stage < array.first_stage || array.last_stage < other->first_stage) continue;
      if (array.offset + size > offset) array.offset = std::max(array.offset, other->end);
    }
    array.end = array.offset + size;
    by_offset.emplace(array.offset, &array);
    bytes_ = std::max(bytes_, array.end);
  }
}

std::map<Value, Place> Layout::places(Val base, Val room) const {
  Builder& b = base.builder();
  std::map<Value, Place> places;
  for (const Array& array : arrays_) {
    Place place = Place::rows(b.offset(base, room, array.offset), Indexing::Slot, array.type);
    const std::int64_t element = size_of(array.type.dtype);
    place.item_stride = place.item_stride.with(array.is_narrow ? element : array.stride);
    if (array.is_narrow) place.plane_stride = room * element;
    places.emplace(array.value, place);
  }
  return places;
}

}  // namespace tiga::cuda
