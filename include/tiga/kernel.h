// Compiling a message-passing program, running it, and differentiating it.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tiga/graph.h"
#include "tiga/reducer.h"
#include "tiga/value.h"

namespace tiga::v1 {

/// A function of `Arguments`, and of the parameters if it takes one more. It returns a Value, or
/// several as Values.
template <typename... Arguments>
class Method : public std::function<Values(const Arguments&..., const Fields&)> {
  using Function = std::function<Values(const Arguments&..., const Fields&)>;

 public:
  Method() = default;
  template <std::invocable<const Arguments&..., const Fields&> Body>
  Method(Body body)  // NOLINT(misc-explicit-constructor)
      : Function([body](const Arguments&... arguments, const Fields& params) mutable {
          return Values{body(arguments..., params)};
        }) {}
  template <std::invocable<const Arguments&...> Body>
  Method(Body body)  // NOLINT(misc-explicit-constructor)
      : Method([body](const Arguments&... arguments, const Fields& /*params*/) mutable {
          return body(arguments...);
        }) {}
};

struct MessagePassing {
  /// (src, dst, edge) -> the message of each edge.
  Method<Fields, Fields, Fields> edge;
  Reducer reducer = sum();
  /// (dst, aggregate) -> the results of each destination. Left out, the result is the aggregate.
  Method<Fields, Value> node{};
};

/// The arrays of a call, by role and name: `{.src = {{"x", x}}, .params = {{"dt", 0.1}}}`.
struct Inputs {
  struct Named {
    std::string name;
    Array array;
  };

  /// Fields have a row for each source, destination or edge. `ndata` binds both ends of a square
  /// graph, in the place of `src` and `dst`.
  std::vector<Named> src{}, dst{}, ndata{}, edge{};
  /// Weights, tables and numbers.
  std::vector<Named> params{};
};

/// A compiled program. It is immutable, and any number of threads may call it at once.
class Kernel : public api::Handle<api::Compiled> {
 public:
  using Handle::Handle;

  /// Overwrites `results`. Each has its result's dtype, has its shape or is flat, and shares no
  /// memory with another array of the call.
  void operator()(const Graph& graph, const Inputs& inputs, List<MutableArray> results) const;

  /// The kernel whose results are the gradients of the `wanted` inputs, named as in "src.x" and
  /// "params.weight". It keeps nothing of a forward call, and has a gradient in its turn.
  [[nodiscard]] Kernel gradient(const std::vector<std::string>& wanted) const;
  /// Runs a gradient. It takes all that the kernel it came from takes, and then a cotangent for
  /// each of that one's floating-point results. Cotangents too may be flat.
  void operator()(const Graph& graph, const Inputs& inputs, List<Array> cotangents,
                  List<MutableArray> results) const;

  /// What each step fuses, reads and writes, on this graph.
  [[nodiscard]] std::string explain(const Graph& graph) const;
};

/// Runs `edge` and `node` once, and compiles what they record. Of `graph` it takes only the kind,
/// and of `inputs` the names, dtypes and shapes less the row axis. The kernel then serves any
/// graph and inputs that agree in those.
Kernel compile(const MessagePassing& program, const Graph& graph, const Inputs& inputs);

}  // namespace tiga::v1
