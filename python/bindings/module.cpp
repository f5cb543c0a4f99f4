#include "bindings.h"

NB_MODULE(_core, module) {
  using namespace tiga::python;
  module.doc() = "Tiga's compiler, runtime and graph algorithms. Private.";
  bind_support(module);
  bind_program(module);
  bind_graph(module);
  bind_toolchain(module);
  bind_function(module);
}
