#include "rewrite/pipeline.h"

#include <array>
#include <chrono>
#include <ostream>

#include "rewrite/commute_sums.h"
#include "rewrite/exchange_halos.h"
#include "rewrite/expand_thin_products.h"
#include "rewrite/hoist.h"
#include "rewrite/reorder_contractions.h"
#include "rewrite/sink_scales.h"
#include "rewrite/split_linear.h"

namespace tiga::rewrite {
namespace {

struct Pass {
  std::string_view name;
  bool Options::* enabled;
  ir::Program (*run)(const ir::Program&, Context&);
};

constexpr std::array kPasses{
    // First those that make products, and then those that move them.
    Pass{"reorder contractions", &Options::reorder_contractions, reorder_contractions},
    Pass{"split linear", &Options::split_linear, split_linear},
    // Before hoisting, which would take a product on one endpoint even where it widens the gather.
    Pass{"commute sums", &Options::commute_sums, commute_sums},
    Pass{"sink scales", &Options::sink_scales, sink_scales},
    Pass{"hoist", &Options::hoist, hoist},
    // After those above, which know products only by name.
    Pass{"expand thin products", &Options::expand_thin_products, expand_thin_products},
    // Last, so that what travels is what the edges really read.
    Pass{"exchange halos", &Options::exchange_halos, exchange_halos},
};

}  // namespace

ir::Program optimise(ir::Program program, Context& context) {
  using Clock = std::chrono::steady_clock;
  context.wanted.resize(program.inputs().size());
  for (const Pass& pass : kPasses) {
    if (!(context.options.*pass.enabled)) continue;
    const Clock::time_point start = Clock::now();
    program = pass.run(program, context);
    const std::chrono::duration<double, std::milli> took = Clock::now() - start;
    ir::verify(program);
    if (context.log != nullptr) {
      *context.log << "== after " << pass.name << " (" << took.count() << " ms)\n"
                   << to_string(program);
    }
  }
  return program;
}

}  // namespace tiga::rewrite
