// Heat spreads from a hot spot through a network that Python stored:
//
//     python write_network.py network.tiga
//     ./cooling network.tiga
#include <tiga/tiga.h>

#include <algorithm>
#include <iostream>
#include <numeric>
#include <vector>

namespace tg = tiga;

namespace {

void simulate(const tg::Graph& graph) {
  const tg::MessagePassing euler_step{
      .edge = [](auto& src, auto& dst,
                 auto& edge) { return edge["conductance"] * (src["T"] - dst["T"]); },
      .node = [](auto& dst, auto& inflow,
                 auto& params) { return dst["T"] + params["dt"] * inflow / dst["capacity"]; }};

  const tg::Array capacity = graph.ndata("capacity");
  const tg::Array conductance = graph.edata("conductance");
  const auto inputs = [&](const std::vector<double>& temperature) {
    return tg::Inputs{.ndata = {{"T", temperature}, {"capacity", capacity}},
                      .edge = {{"conductance", conductance}},
                      .params = {{"dt", 0.02}}};
  };

  const std::span<const double> initial = graph.ndata("T").as<double>();
  std::vector<double> now(initial.begin(), initial.end());
  std::vector<double> next(now.size());
  const tg::Kernel step = tg::compile(euler_step, graph, inputs(now));

  std::cout.precision(9);
  for (int i = 0; i <= 1000; ++i) {
    if (i % 250 == 0) {
      const double heat =
          std::inner_product(now.begin(), now.end(), capacity.as<double>().begin(), 0.0);
      std::cout << "step " << i << ": hottest " << std::ranges::max(now) << ", heat " << heat
                << '\n';
    }
    step(graph, inputs(now), {next});
    now.swap(next);
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("usage: cooling NETWORK.tiga");
  simulate(tg::Graph::load(argv[1]));
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
