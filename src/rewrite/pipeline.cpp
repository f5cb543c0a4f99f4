#include "rewrite/pipeline.h"

#include <array>
#include <chrono>
#include <ostream>

#include "rewrite/hoist.h"

namespace tiga::rewrite {
namespace {

struct Pass {
  std::string_view name;
  bool Options::* enabled;
  ir::Program (*run)(const ir::Program&, Context&);
};

constexpr std::array kPasses{
    Pass{"hoist", &Options::hoist, hoist},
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
