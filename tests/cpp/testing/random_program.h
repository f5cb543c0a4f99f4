// Seeded programs that use every operation, in shapes that reach each way of scheduling it.
#pragma once

#include "testing/programs.h"

namespace tiga::testing {

struct ProgramOptions {
  DType dtype = DType::F64;
  /// Elements an item, at most.
  std::int64_t widest = 130;
  ir::Form form = ir::Form::Stored;
};

/// Values stay moderate, and all functions are smooth but for maxima and minima.
ir::Program random_program(Random& random, const ProgramOptions& options = {});

/// The seeds to run: `count` of them, or as many as TIGA_TEST_SEEDS says, from
/// TIGA_TEST_FIRST_SEED.
std::vector<std::uint64_t> seeds(int count);

}  // namespace tiga::testing
