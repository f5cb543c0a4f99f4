// The CPU's part of what stages are emitted against.
#pragma once

#include <set>
#include <vector>

#include "cpu/target.h"
#include "kernel/evaluator.h"

namespace tiga::cpu {

using namespace kernel;

/// What all of a kernel's stages share.
struct Machine {
  kernel::Builder& builder;
  const Target& target;
  /// Of every full vector.
  int lanes;
  /// The address of a Status.
  Val status;
  Arena& scratch;
  /// Feature folds that add their terms one by one.
  std::set<ir::Value> ordered;
};

struct Frame : kernel::Frame {
  Machine machine;
  /// Values that an earlier stage has brought into the cache.
  std::set<ir::Value> fetched;
  /// False for edges in the order given, whose outlets then have an item for every row.
  bool has_rows = true;
  /// The wide arrays that the node stages will write, unless an earlier stage has fetched them.
  std::vector<Place> node_results;
};

/// Lanes that compute with the target's vectors, and report a failed check to the worker.
class VectorLanes : public Lanes {
 public:
  explicit VectorLanes(const Machine& machine) : machine_(machine) {}

  Val math(ir::Math math, Vals operands) final;
  void report(ir::Fault fault, Val culprit, std::int64_t length) final;

 private:
  const Machine& machine_;
};

/// Scratch for the values that `stages` store, for `capacity` items, from an arena of that scale.
std::map<ir::Value, Place> place_stored(const ir::Program& program, const Stages& stages,
                                        Arena& arena, Val capacity);

}  // namespace tiga::cpu
