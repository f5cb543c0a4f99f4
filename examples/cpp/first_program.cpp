// The smallest complete Tiga program: one call on three nodes, and its gradients.
#include <tiga/tiga.h>

#include <iostream>
#include <vector>

namespace tg = tiga;

namespace {

void print(const char* name, const std::vector<float>& values) {
  std::cout << name << ':';
  for (const float value : values) std::cout << ' ' << value;
  std::cout << '\n';
}

}  // namespace

int main() {
  const tg::MessagePassing conductive{
      .edge = [](auto& src, auto& /*dst*/, auto& edge) { return edge["c"] * src["T"]; },
      .reducer = tg::sum(),
      .node = [](auto& dst, auto& incoming) { return incoming + dst["b"]; }};

  // A row lists the sources of one destination. The edges are 0>0, 2>0, 1>1, 0>2 and 1>2.
  const std::vector row_ptr{0, 2, 3, 5};
  const std::vector col_idx{0, 2, 1, 0, 1};
  const tg::Graph graph = tg::Graph::from_csr(row_ptr, col_idx);

  const std::vector<float> t{1, 2, 3};
  const std::vector<float> c{2, 3, 4, 5, 6};
  const std::vector<float> b{0.1, 0.2, 0.3};
  const tg::Inputs inputs{.src = {{"T", t}}, .dst = {{"b", b}}, .edge = {{"c", c}}};

  const tg::Kernel kernel = tg::compile(conductive, graph, inputs);
  std::vector<float> result(3);
  kernel(graph, inputs, {result});
  print("result", result);  // 11.1 8.2 17.3

  // The gradients of the result's sum, whose cotangent is all ones.
  const tg::Kernel gradient = kernel.gradient({"src.T", "edge.c", "dst.b"});
  const std::vector<float> ones(3, 1);
  std::vector<float> dt(3);
  std::vector<float> dc(5);
  std::vector<float> db(3);
  gradient(graph, inputs, {ones}, {dt, dc, db});
  print("dT", dt);  // 7 10 3
  print("dc", dc);  // 1 3 2 1 2
  print("db", db);  // 1 1 1

  std::cout << '\n' << kernel.explain(graph);
}
