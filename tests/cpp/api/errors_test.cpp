#include <cmath>

#include "api/oracle.h"

namespace tiga::api_testing {
namespace {

void expect_refusal(ErrorKind kind, const std::string& text, const std::function<void()>& mistake) {
  try {
    mistake();
    ADD_FAILURE() << "nothing was refused with: " << text;
  } catch (const Error& error) {
    EXPECT_THAT(error.what(), ::testing::HasSubstr(text));
    EXPECT_EQ(error.kind(), kind) << text;
  }
}

#define EXPECT_REFUSED(statement, kind, text) \
  expect_refusal(ErrorKind::kind, text, [&] { (void)(statement); })

class ApiErrors : public ::testing::Test {
 protected:
  [[nodiscard]] Kernel compiled(const Inputs& given, const Reducer& reducer = sum()) const {
    return compile({[](auto& src, auto& /*dst*/, auto& /*edge*/) { return src["x"]; }, reducer},
                   graph, given);
  }

  /// Three sources, two destinations and four edges.
  Graph graph = RandomEdges(3, 2, 4).graph();
  Reals two = Reals(2), three = Reals(3), four = Reals(4), six = Reals(6), twelve = Reals(12);
  Ints ids{0, 1, 2, 7};
  Inputs inputs{.src = {{"x", three}}};
};

TEST_F(ApiErrors, ArraysAndGraphs) {
  EXPECT_REFUSED(Array(six, {4, 2}), Value, "6 elements do not fill the shape (4, 2)");
  EXPECT_REFUSED(Array(six, {-2, -3}), Value, "no array has the shape (-2, -3)");
  EXPECT_REFUSED(Array(six, {1L << 62, 8}), Value, "no array has the shape");
  EXPECT_REFUSED(Array(two, {1, 1, 1, 1, 1, 1, 1, 1, 2}), Value, "has more than 8 axes");
  EXPECT_REFUSED(Array(nullptr, DType::F32, {2}), Value, "pass memory that is aligned for float32");
  EXPECT_REFUSED(Shape({2, 3})[2], Index, "the shape (2, 3) has no axis 2");
  EXPECT_REFUSED(Array(two).as<float>(), Type, "an array of float64 was read as float32");
  EXPECT_REFUSED(Graph::from_coo(ids, ids, 3, 8), Value, "src[3] is 7");
  EXPECT_REFUSED(Graph::from_coo(ids, four), Type, "dst has dtype float64");
  EXPECT_REFUSED(Graph::from_csr({ids, {2, 2}}, ids), Value, "row_ptr has shape (2, 2)");
  EXPECT_REFUSED(Graph::dense(2, -1), Value, "num_dst is -1; pass a count of 0 or more");
  EXPECT_REFUSED(graph.ndata("x"), Value, "only one from Graph::load has stored fields");
  EXPECT_REFUSED(Graph::load(STORED_GRAPH).edata("x"), Value, "has no edata['x']; it holds");
  EXPECT_REFUSED(Graph::load(__FILE__), Value, "is not a stored graph");
  EXPECT_THROW(Graph::load(STORED_GRAPH ".missing"), std::filesystem::filesystem_error);
}

TEST_F(ApiErrors, Compiling) {
  EXPECT_REFUSED(compiled({.src = {{"x", four}}}), Value,
                 "src['x'] has shape (4,), but the graph has 3 sources; pass one row for each");
  EXPECT_REFUSED(compiled({.src = {{"x", 1.0}}}), Value, "src['x'] has shape ()");
  EXPECT_REFUSED(compiled({.src = {{"y", three}}}), Value, "src.x is not bound: src= has 'y'");
  EXPECT_REFUSED(compiled({.src = {{"x", three}, {"x", three}}}), Value, "src= has 'x' twice");
  EXPECT_REFUSED(compiled({.ndata = {{"x", three}}}), Value, "ndata= needs a square graph");
  EXPECT_REFUSED(compiled({.dst = {{"b", two}}, .ndata = {{"x", three}}}), Value,
                 "dst= is given too");
  EXPECT_REFUSED(compiled(inputs, online_softmax()), Type, "return Values{score, value}");
  EXPECT_REFUSED(compiled({.src = {{"x", std::span(ids).first(3)}}}, min(INFINITY)), Value,
                 "empty is inf, which int64 messages cannot hold");
  EXPECT_REFUSED(compile({}, graph, inputs), Type, "the program has no edge()");

  MessagePassing program = on_edges([](auto& /*edge*/, auto& params) { return params["w"]; });
  EXPECT_REFUSED(compile(program, graph, {.params = {{"w", four}}}), Value,
                 "edge() returned shape (4,), which has no row axis");
  program.node = [](auto& /*dst*/, auto& total) { return total; };
  EXPECT_REFUSED(compile(program, graph, inputs), Type, "remove node(), or reduce");

  program = {.edge = [](auto& src, auto&, auto&) { return Values{src["x"], src["x"].sum(1)}; },
             .reducer = online_softmax()};
  EXPECT_REFUSED(compile(program, graph, {.src = {{"x", {six, {3, 2}}}}}), Value,
                 "a score of shape (E, 2) and a value of shape (E,)");
}

TEST_F(ApiErrors, Tracing) {
  Values escaped;
  const auto mistakes = [&](const Fields& edge, const Fields& params) {
    const Value s = edge["s"];
    const Value x = edge["x"];
    const Value w = params["w"];
    EXPECT_REFUSED(s * x, Value, "shapes (E,) and (E, 3) would broadcast the edge axis against");
    EXPECT_REFUSED(s * s.unsqueeze(1), Value, "shapes (E,) and (E, 1) would broadcast");
    EXPECT_REFUSED(s * w, Value, "shapes (E,) and (3, 2) would broadcast");
    EXPECT_REFUSED(s * params["v"], Value, "a parameter of shape (4,) meets the edge axis");
    EXPECT_REFUSED(x + params["v"], Value, "do not broadcast");
    EXPECT_REFUSED(x.sum(0), Unsupported, "dim is 0, which is the edge axis of (E, 3)");
    EXPECT_REFUSED(s.mean(-1), Unsupported, "name a feature axis");
    EXPECT_REFUSED(x.amax(2), Index, "dim is 2; pass one from -2 to 1");
    EXPECT_REFUSED(x.slice(1, 1, 1).amin(1), Index, "an axis of extent 0, which has no extreme");
    EXPECT_REFUSED(x.slice(1, 1, 4), Index, "the slice [1, 4) is not within dim 1 of (E, 3)");
    EXPECT_REFUSED(x.select(1, 3), Index, "index 3 is out of range for a feature axis of extent 3");
    EXPECT_REFUSED(x.reshape({3}), Value, "the shape (3,) lacks the row axis of (E, 3)");
    EXPECT_REFUSED(x.reshape({-1, 2, 2}), Value, "3 elements do not fill the shape (2, 2)");
    EXPECT_REFUSED(x.reshape({-1, -1, -3}), Value, "has a negative extent");
    EXPECT_REFUSED(concat({x, s}, -1), Value, "shapes (E, 3), (E,) cannot be joined along dim 1");
    EXPECT_REFUSED(concat({}, 1), Type, "no operand is a field or a parameter");
    EXPECT_REFUSED(linear(x, w), Value, "(E, 3) and (3, 2) sums over axes of extents 3 and 2");
    EXPECT_REFUSED(matmul(x, x), Value,
                   "weight has shape (E, 3); pass a parameter of shape (in, out)");
    EXPECT_REFUSED(linear(x, w.transpose(0, 1).slice(0, 0, 1), params["v"]), Value,
                   "a term of shape (4,) does not fit a product of shape (E, 1)");
    EXPECT_REFUSED(embedding(s, w), Type, "index is float64; pass integers");
    EXPECT_REFUSED(where(s, s, s), Type, "condition is float64, but must be bool");
    EXPECT_REFUSED(s.to(DType::U8) < 300, Value, "the integer 300 does not fit in uint8");
    EXPECT_REFUSED(Value(2.0).to(DType::F32), Type, "compute with plain numbers in plain C++");
    EXPECT_REFUSED(compile(on_edges([&](auto&, auto&) { return edge["s"]; }), graph, {}), Value,
                   "the operands are values of two programs");
    return escaped.emplace_back(s);
  };
  compile(on_edges(mistakes), graph,
          {.edge = {{"s", four}, {"x", {twelve, {4, 3}}}},
           .params = {{"w", {six, {3, 2}}}, {"v", four}}});
  EXPECT_REFUSED(escaped.at(0) + 1, Value, "used after its call of edge() had ended");
}

TEST_F(ApiErrors, Calling) {
  const Kernel kernel = compiled(inputs);
  std::vector<float> narrow(3);
  EXPECT_REFUSED(kernel(graph, {.src = {{"x", two}}}, {four}), Value,
                 "src['x'] has shape (2,), but the graph has 3 sources");
  EXPECT_REFUSED(kernel(graph, {.src = {{"x", narrow}}}, {two}), Type,
                 "src['x'] is float32 of shape (3,), but the kernel needs float64 of shape (3,)");
  EXPECT_REFUSED(kernel(graph, {.src = {{"x", {six, {3, 2}}}}}, {two}), Value,
                 "of shape (3, 2), but");
  EXPECT_REFUSED(kernel(graph, {.src = {{"y", three}}}, {two}), Value,
                 "src= has 'y', but the kernel was compiled with 'x'");
  EXPECT_REFUSED(kernel(graph, {.src = inputs.src, .params = {{"dt", 1}}}, {two}), Value,
                 "params= has 'dt', but the kernel was compiled with none");
  EXPECT_REFUSED(kernel(Graph::dense(3, 2), inputs, {two}), Value,
                 "graph is a graph of all pairs with 32-bit ids, but the kernel was compiled for");
  EXPECT_REFUSED(kernel(graph, inputs, {}), Value, "results has 0 arrays, but the kernel has 1");
  EXPECT_REFUSED(kernel(graph, inputs, {four}), Value, "results[0] is float64 of shape (4,), but");
  EXPECT_REFUSED(kernel(graph, inputs, {std::span(narrow).first(2)}), Type,
                 "results[0] is float32");
  EXPECT_REFUSED(kernel(graph, inputs, {std::span(three).last(2)}), Value,
                 "results[0] shares memory with src['x']");

  EXPECT_REFUSED(kernel.gradient({"x"}), Value, "the kernel has no input 'x'; name some of src.x");
  EXPECT_REFUSED(kernel.gradient({}), Value, "wanted is empty");
  const Kernel twice = kernel.gradient({"src.x", "src.x"});
  const std::span low = std::span(six).first(3);
  const std::span high = std::span(six).last(3);
  EXPECT_REFUSED(twice(graph, inputs, {low, high}), Value, "cotangents has 0 arrays");
  EXPECT_REFUSED(twice(graph, inputs, {four}, {low, high}), Value, "cotangents[0] is float64 of");
  EXPECT_REFUSED(twice(graph, inputs, {high.first(2)}, {low, high}), Value,
                 "results[1] shares memory with cotangents[0]");
  EXPECT_REFUSED(twice(graph, inputs, {two}, {low, low}), Value, "shares memory with results[0]");
  EXPECT_NO_THROW(twice(graph, inputs, {two}, {low, high}));
}

TEST_F(ApiErrors, AnIndexOutOfRangeEndsTheCall) {
  const Inputs given{.edge = {{"id", ids}}, .params = {{"table", three}}};
  const Kernel kernel = compile(
      on_edges([](auto& edge, auto& params) { return embedding(edge["id"], params["table"]); }),
      graph, given);
  EXPECT_REFUSED(kernel(graph, given, {four}), Index, "index 7 is out of range for a table of 3");
  EXPECT_REFUSED(kernel.gradient({"edge.id"}), Type, "edge.id is int64, which has no gradient");
}

}  // namespace
}  // namespace tiga::api_testing
