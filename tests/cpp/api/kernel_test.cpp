#include <cmath>
#include <cstdlib>
#include <locale>
#include <thread>

#include "api/oracle.h"

// Declared here, since clang-tidy cannot find GCC's <omp.h>.
extern "C" void omp_set_num_threads(int threads);

namespace tiga::api_testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

/// Keeps the tests' kernels out of the user's cache.
class ScratchCache : public ::testing::Environment {
 public:
  void SetUp() override {
    folder_ = ::testing::TempDir() + "tiga-kernels-XXXXXX";
    ASSERT_NE(mkdtemp(folder_.data()), nullptr);
    setenv("TIGA_CACHE_DIR", folder_.c_str(), 1);
  }
  void TearDown() override { std::filesystem::remove_all(folder_); }

 private:
  std::string folder_;
};

// NOLINTNEXTLINE(bugprone-throwing-static-initialization): GoogleTest's way to register one
const auto* const kScratchCache = ::testing::AddGlobalTestEnvironment(new ScratchCache);

MessagePassing neighbour_sum() {
  return {.edge = [](auto& src, auto& /*dst*/, auto& /*edge*/) { return src["x"]; }};
}

Reals summed_on(const Graph& graph, const Reals& x) {
  Reals result(graph.num_dst());
  compile(neighbour_sum(), graph, {.src = {{"x", x}}})(graph, {.src = {{"x", x}}}, {result});
  return result;
}

TEST(ApiKernel, ANetworkOnEdgesWithGradientsToAllOfItsInputs) {
  constexpr std::int64_t kNodes = 5;
  constexpr std::int64_t kWidth = 8;
  const RandomEdges edges(kNodes, kNodes, 11);
  Reals x = random_reals(kNodes * kWidth, 1);
  Reals w = random_reals(kWidth * 2 * kWidth, 2);
  Reals b = random_reals(kWidth, 3);
  Reals dt{0.5};
  Reals unused{1, 2};
  const MessagePassing layer{
      .edge =
          [](auto& src, auto& dst, auto& /*edge*/, auto& params) {
            const Value pair = concat({dst["x"], src["x"] - dst["x"]}, -1);
            return tanh(linear(pair, params["w"], params["b"]));
          },
      .node = [](auto& dst, auto& total, auto& params) { return dst["x"] + params["dt"] * total; }};
  const auto oracle = [&] {
    Reals result = x;
    for (std::int64_t e = 0; e < edges.count; ++e) {
      const double* from = &x[kWidth * edges.src[e]];
      const double* to = &x[kWidth * edges.dst[e]];
      for (std::int64_t o = 0; o < kWidth; ++o) {
        double sum = b[o];
        for (std::int64_t i = 0; i < kWidth; ++i)
          sum += w[2 * kWidth * o + i] * to[i] + w[2 * kWidth * o + kWidth + i] * (from[i] - to[i]);
        result[kWidth * edges.dst[e] + o] += dt[0] * std::tanh(sum);
      }
    }
    return result;
  };
  expect_like(
      oracle, layer, edges.graph(),
      {.ndata = {{"x", {x, {kNodes, kWidth}}}},
       .params = {{"w", {w, {kWidth, 2 * kWidth}}}, {"b", b}, {"dt", {dt, {}}}, {"u", unused}}},
      {{"params.dt", &dt},
       {"ndata.x", &x},
       {"params.w", &w},
       {"params.b", &b},
       {"params.u", &unused}});
}

TEST(ApiKernel, AGradientHasAGradient) {
  const Ints row_ptr{0, 2, 3};
  const Ints col_idx{0, 1, 2};
  const Graph graph = Graph::from_csr(row_ptr, col_idx, 3);
  const Reals x{1, 2, 4};
  const Inputs inputs{.src = {{"x", x}}};
  MessagePassing squared = neighbour_sum();
  squared.node = [](auto& /*dst*/, auto& total) { return total * total; };
  const Kernel hessian = compile(squared, graph, inputs).gradient({"src.x"}).gradient({"src.x"});
  const Reals ones{1, 1};
  const Reals direction{1, 10, 100};
  Reals product(3);
  hessian(graph, inputs, {ones, direction}, {product});
  EXPECT_THAT(product, ElementsAre(22, 22, 200));
}

TEST(ApiKernel, SeveralResultsAreEachTheirOwnArray) {
  const Graph graph = Graph::triangular(3);
  const Reals b{5, 6, 7};
  const MessagePassing program{
      .edge = [](auto& /*src*/, auto& /*dst*/, auto& /*edge*/) { return 1; },
      .node = [](auto& dst, auto& degree) { return Values{dst["b"], degree, dst["b"]}; }};
  const Inputs inputs{.dst = {{"b", b}}};
  const Kernel kernel = compile(program, graph, inputs);
  Reals first(3);
  Reals second(3);
  Ints degrees(3);
  kernel(graph, inputs, {first, degrees, second});
  EXPECT_EQ(first, b);
  EXPECT_EQ(second, b);
  EXPECT_THAT(degrees, ElementsAre(1, 2, 3));
  kernel.gradient({"dst.b", "dst.b"})(graph, inputs, {b, b}, {first, second});
  EXPECT_THAT(first, ElementsAre(10, 12, 14));
  EXPECT_EQ(second, first);
}

TEST(ApiKernel, ServesAnySizeAndAnyNumberFromManyThreads) {
  const MessagePassing scaled{.edge = [](auto& src, auto& /*dst*/, auto& /*edge*/, auto& params) {
    return params["a"] * src["x"] + params["b"];
  }};
  const Reals one{1};
  const Kernel kernel = compile(scaled, RandomEdges(1, 2, 1).graph(),
                                {.src = {{"x", one}}, .params = {{"a", 0.0}, {"b", 0.0}}});
  const auto check = [&](std::int64_t count) {
    omp_set_num_threads(1 + static_cast<int>(count % 3));
    const RandomEdges edges(count / 8 + 2, count / 4 + 2, count);
    const Reals x = random_reals(edges.num_src, 1);
    const auto a = static_cast<double>(count % 7);
    Reals expected(edges.num_dst);
    for (std::int64_t e = 0; e < count; ++e) expected[edges.dst[e]] += a * x[edges.src[e]] + 0.5;
    Reals result(edges.num_dst, 77);
    kernel(edges.graph(), {.src = {{"x", x}}, .params = {{"b", 0.5}, {"a", a}}}, {result});
    EXPECT_THAT(result, is_near(expected));
  };
  std::vector<std::jthread> threads;
  for (const std::int64_t count : {0, 1, 50, 30'001}) threads.emplace_back(check, count);
}

TEST(ApiKernel, TheProgramsLocaleChangesNothing) {
  struct German : std::numpunct<char> {
   protected:
    [[nodiscard]] char do_decimal_point() const override { return ','; }
    [[nodiscard]] char do_thousands_sep() const override { return '.'; }
    [[nodiscard]] std::string do_grouping() const override { return "\3"; }
  };
  const Graph graph = Graph::dense(1);
  const Reals x(1024, 2);
  const Inputs inputs{.edge = {{"x", {x, {1, 1024}}}}};
  const auto scaled = on_edges([](auto& edge, auto& /*params*/) { return edge["x"] * 1234.5; });
  Reals result(1024);
  const std::locale before = std::locale::global({std::locale(), new German});
  EXPECT_NO_THROW(compile(scaled, graph, inputs)(graph, inputs, {result}));
  std::locale::global(before);
  EXPECT_THAT(result, ::testing::Each(2469));
}

TEST(ApiKernel, NoNodesAndNoEdges) {
  const Ints none;
  const Graph graph = Graph::from_coo(none, none);
  EXPECT_THAT(summed_on(graph, {}), ElementsAre());
  EXPECT_THAT(summed_on(Graph::from_coo(none, none, 0, 2), {}), ElementsAre(0, 0));
}

TEST(ApiGraph, GeneratedKinds) {
  const Reals x{1, 10, 100, 1000};
  const std::vector bounds{0, 1, 4};
  EXPECT_THAT(summed_on(Graph::dense(4, 2), x), ElementsAre(1111, 1111));
  EXPECT_THAT(summed_on(Graph::triangular(4).transpose(), x), ElementsAre(1111, 1110, 1100, 1000));
  EXPECT_THAT(summed_on(Graph::cu_seqlens(bounds), x), ElementsAre(1, 10, 110, 1110));
  EXPECT_THAT(summed_on(Graph::stencil({4}, {{1}}, {true}), x), ElementsAre(10, 100, 1000, 1));
  EXPECT_THAT(summed_on(Graph::stencil({2, 2}, {{1, 1}}, {true}), x),
              ElementsAre(1000, 100, 10, 1));

  const Graph line = Graph::stencil({4}, {{-1}, {1}});
  const MessagePassing slope{.edge = [](auto& src, auto& /*dst*/, auto& edge) {
    return edge["offset"].select(1, 0) * src["x"];
  }};
  Reals result(4);
  compile(slope, line, {.src = {{"x", x}}})(line, {.src = {{"x", x}}}, {result});
  EXPECT_THAT(result, ElementsAre(10, 99, 990, -100));
}

TEST(ApiGraph, AStoredFieldOutlivesItsGraph) {
  const Array label = Graph::load(STORED_GRAPH).gdata("label");
  EXPECT_THAT(label.as<std::int64_t>(), ElementsAre(7));
}

TEST(ApiGraph, LoadsWhatPythonSaved) {
  const Graph graph = Graph::load(STORED_GRAPH, true);
  EXPECT_EQ(graph.num_edges(), 5);
  EXPECT_THAT(graph.ndata("x").shape(), ElementsAre(3, 2));
  EXPECT_THAT(graph.srcdata("flag").as<bool>(), ElementsAre(true, false, true));
  EXPECT_THAT(graph.gdata("label").as<std::int64_t>(), ElementsAre(7));
  EXPECT_EQ(graph.dstdata("half").dtype(), DType::BF16);

  const MessagePassing program{
      .edge = [](auto& src, auto& /*dst*/, auto& edge) { return edge["w"] * src["flag"]; },
      .node = [](auto& dst, auto& total) { return Values{total, dst["half"]}; }};
  const Inputs inputs{.src = {{"flag", graph.srcdata("flag")}},
                      .dst = {{"half", graph.dstdata("half")}},
                      .edge = {{"w", graph.edata("w")}}};
  const Kernel kernel = compile(program, graph, inputs);
  std::vector<float> totals(3);
  std::vector<float> widened(3);
  kernel(graph, inputs, {totals, widened});
  EXPECT_THAT(totals, ElementsAre(7, 1, 4));
  EXPECT_THAT(widened, ElementsAre(1, 1, 1));
  EXPECT_THAT(kernel.explain(graph), HasSubstr("src.flag"));
}

}  // namespace
}  // namespace tiga::api_testing
