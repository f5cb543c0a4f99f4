// The C++ half of from_cpp.py. For each line of input it times a forward call and a training step
// of one row, and prints both in milliseconds, with sums by which the results can be checked.
#include <sys/mman.h>
#include <tiga/tiga.h>

#include <chrono>
#include <cstring>
#include <iostream>
#include <numeric>

namespace tg = tiga;

namespace {

/// A copy of a float32 array. Large ones are on huge pages, as the benchmarks' tensors are.
class Tensor {
 public:
  explicit Tensor(const tg::Array& from) : shape_(from.shape()), size_(from.size()) {
    const std::size_t bytes = size_ * sizeof(float);
    memory_.reset(operator new(bytes, kHugePage));
    if (bytes >= static_cast<std::size_t>(kHugePage)) madvise(memory_.get(), bytes, MADV_HUGEPAGE);
    std::memcpy(memory_.get(), from.as<float>().data(), bytes);
  }

  [[nodiscard]] tg::MutableArray view() const { return {memory_.get(), tg::DType::F32, shape_}; }
  [[nodiscard]] double sum_of_squares() const {
    const std::span<const float> x = view().as<float>();
    return std::inner_product(x.begin(), x.end(), x.begin(), 0.0);
  }

 private:
  static constexpr std::align_val_t kHugePage{2 << 20};
  struct Release {
    void operator()(void* memory) const { operator delete(memory, kHugePage); }
  };

  tg::Shape shape_;
  std::size_t size_;
  std::unique_ptr<void, Release> memory_;
};

double milliseconds_of(const auto& step) {
  const auto mean_of = [&](int calls) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < calls; ++i) step();
    const std::chrono::duration<double, std::milli> all = std::chrono::steady_clock::now() - start;
    return all.count() / calls;
  };
  mean_of(2);
  return mean_of(1 + static_cast<int>(30 / mean_of(2)));
}

void time_row(std::string_view row, const tg::Graph& stored) {
  const tg::Graph graph = tg::Graph::from_csr(stored.gdata("row_ptr"), stored.gdata("col_idx"));
  const Tensor weight(stored.gdata("constant"));
  const Tensor x(stored.gdata("input0"));
  const Tensor bias(stored.gdata(row == "heat" ? "input1" : "input0"));
  const Tensor cotangent(stored.gdata("cotangent"));
  const Tensor result(x.view());
  const Tensor dx(x.view());
  const Tensor dbias(x.view());

  tg::MessagePassing program{
      .edge = [](auto& src, auto& /*dst*/, auto& edge) { return edge["w"] * src["x"]; }};
  std::vector<std::string> wanted{"src.x"};
  std::vector gradients{dx.view()};
  if (row == "heat") {
    program.node = [](auto& dst, auto& incoming) { return incoming + dst["b"]; };
    wanted.emplace_back("dst.b");
    gradients.push_back(dbias.view());
  }
  const auto bind = [w = weight.view(), x = x.view(), b = bias.view()] {
    return tg::Inputs{.src = {{"x", x}}, .dst = {{"b", b}}, .edge = {{"w", w}}};
  };
  const tg::Inputs inputs = bind();
  const tg::Kernel kernel = tg::compile(program, graph, inputs);
  const tg::Kernel gradient = kernel.gradient(wanted);

  const tg::MutableArray out = result.view();
  const tg::Array seed = cotangent.view();
  const auto forward = [&] { kernel(graph, inputs, {out}); };
  const auto rebinding = [&] { kernel(graph, bind(), {out}); };
  const auto training = [&] {
    forward();
    gradient(graph, inputs, {seed}, gradients);
  };
  for (std::string line; std::getline(std::cin, line);) {
    std::cout << milliseconds_of(forward) << ' ' << milliseconds_of(rebinding) << ' '
              << milliseconds_of(training) << ' ' << result.sum_of_squares() << ' '
              << dx.sum_of_squares() << '\n'
              << std::flush;
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) throw std::invalid_argument("run this through benchmarks/from_cpp.py");
  time_row(argv[1], tg::Graph::load(argv[2]));
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
