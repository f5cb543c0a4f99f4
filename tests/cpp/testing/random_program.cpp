#include "testing/random_program.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <utility>

#include "ir/compose.h"
#include "ir/reducers.h"

namespace tiga::testing {
namespace {

using namespace ir;

class Generator {
 public:
  Generator(Random& random, const ProgramOptions& options)
      : random_(random),
        options_(options),
        g_(chance(2), chance(4) ? DType::I64 : DType::I32, options.form) {}

  Program run() {
    std::vector<Value> outputs;
    for (std::int64_t i = below(2); i < 2; ++i) {
      const Shape shape = random_shape();
      const Domain domain = pick({g_.dst, g_.dst, g_.dst, g_.edges, kUniform});
      if (domain == kUniform) {
        outputs.push_back(g_.b.total(make(pick({g_.edges, g_.dst}), shape, 3)));
      } else if (domain == g_.dst) {
        outputs.push_back(reduction(shape, 4).apply(Math::Add, make(domain, shape, 1)));
      } else {
        outputs.push_back(make(domain, shape, 4));
      }
    }
    if (chance(5)) {
      const Expr message = make(g_.edges, random_shape(), 0);
      outputs.push_back(g_.reduce(message, pick({Combine::ArgMax, Combine::ArgMin})));
    }
    return g_.finish(outputs);
  }

 private:
  std::int64_t below(std::int64_t bound) { return testing::below(random_, bound); }
  bool chance(int one_in) { return below(one_in) == 0; }
  template <typename T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[below(std::ssize(choices))];
  }

  Shape random_shape() {
    while (true) {
      auto shape = pick<Shape>({{},
                                {1},
                                {2},
                                {3},
                                {4},
                                {5},
                                {8},
                                {13},
                                {16},
                                {37},
                                {64},
                                {130},
                                {2, 3},
                                {3, 3},
                                {4, 16},
                                {5, 12},
                                {12, 3},
                                {2, 3, 4},
                                {3, 1, 9}});
      if (size_of(shape) <= options_.widest) return shape;
    }
  }

  /// A value of exactly this type, often one that exists already, so that values are shared.
  Expr make(Domain domain, const Shape& shape, int depth) {
    const Type type{domain, options_.dtype, shape};
    std::vector<Value> fitting;
    std::ranges::copy_if(made_, std::back_inserter(fitting),
                         [&](Value x) { return g_.b.type(x) == type; });
    if (!fitting.empty() && chance(4)) return g_.expr(fitting[below(std::ssize(fitting))]);
    const Value value =
        depth <= 0 || type.size() == 0 ? leaf(domain, shape) : inner(domain, shape, depth - 1);
    return g_.expr(made_.emplace_back(g_.b.spread(value, domain)));
  }

  Value leaf(Domain domain, const Shape& shape) {
    if (chance(8)) return g_.input(kUniform, shape, options_.dtype);
    if (domain != g_.edges || chance(4)) return g_.input(domain, shape, options_.dtype);
    const Map map = pick({g_.to_src, g_.to_src, g_.to_dst});
    return g_.b.gather(make(g_.b.sets().nodes(map), shape, chance(4) ? 1 : 0), map);
  }

  Value inner(Domain domain, const Shape& shape, int depth) {
    const std::int64_t choice = below(19);
    if (choice > 15) return contraction(domain, shape, depth);
    if (choice == 0 && domain == g_.dst) return reduction(shape, depth);
    if (choice == 0 && domain == g_.edges) return g_.b.gather(reduction(shape, depth), g_.to_dst);
    if (choice < 4) return unary(make(domain, shape, depth));
    if (choice < 10) {
      const Expr a = make(domain, shape, depth);
      Shape other = shape;
      for (std::int64_t& extent : other) extent = chance(3) ? 1 : extent;
      return binary(a, make(domain, other, depth));
    }
    return on_features(domain, shape, depth);
  }

  Expr unary(Expr x) {
    switch (below(7)) {
      case 0: return (x * x + 0.5).apply(pick({Math::Sqrt, Math::Log, Math::Log1p}));
      case 1: return x.apply(Math::Tanh).apply(pick({Math::Exp, Math::Expm1}));
      default:
        return x.apply(
            pick({Math::Tanh, Math::Sigmoid, Math::Sin, Math::Cos, Math::Erf, Math::Neg}));
    }
  }

  Expr binary(Expr a, Expr b) {
    switch (below(8)) {
      case 0: return a / (b * b + 1);
      case 1: return select(g_.input(a.type().domain, b.type().shape, DType::Bool), a, b);
      case 2: return a.apply(Math::Atan2, b * b + 1);
      default: return a.apply(pick({Math::Add, Math::Sub, Math::Mul, Math::Mul}), b);
    }
  }

  Value on_features(Domain domain, const Shape& shape, int depth) {
    Builder& b = g_.b;
    const std::int64_t size = size_of(shape);
    const std::int64_t choice = shape.empty() ? 0 : below(6);
    const auto axis = static_cast<std::size_t>(below(std::ssize(shape) + (choice == 0 ? 1 : 0)));
    Shape other = shape;
    switch (choice) {
      case 0: {
        const std::int64_t extent =
            std::min(pick<std::int64_t>({2, 3, 5, 12, 16, 70}), options_.widest / size);
        other.insert(other.begin() + static_cast<std::ptrdiff_t>(axis),
                     std::max<std::int64_t>(extent, 1));
        const Combine how = pick({Combine::Sum, Combine::Sum, Combine::Max, Combine::Min});
        const Expr terms = how == Combine::Sum ? make(domain, other, depth) * 0.25
                                               : distinct(domain, other, depth);
        return b.reshape(b.fold(how, terms, {axis}), shape);
      }
      case 1:
        std::ranges::shuffle(other, random_);
        return b.reshape(make(domain, chance(2) ? other : Shape{size}, depth), shape);
      case 2: {
        Shape axes(shape.size());
        std::iota(axes.begin(), axes.end(), 0);
        std::ranges::shuffle(axes, random_);
        for (std::size_t i = 0; i < axes.size(); ++i) other[axes[i]] = shape[i];
        return b.transpose(make(domain, other, depth), axes);
      }
      case 3:
        other[axis] += 3;
        return b.slice(make(domain, other, depth), axis, below(4), shape[axis]);
      case 4: {
        other[axis] = below(shape[axis] + 1);
        const Value first = make(domain, other, depth);
        other[axis] = shape[axis] - other[axis];
        return b.concat({first, make(domain, other, depth)}, axis);
      }
      default:
        return make(domain, shape, depth) *
               g_.expr(b.iota(shape.back(), options_.dtype)).apply(Math::Cos);
    }
  }

  Value contraction(Domain domain, Shape shape, int depth) {
    Builder& b = g_.b;
    const auto weights = [&](const Shape& extents) {
      return g_.input(kUniform, extents, options_.dtype) * 0.25;
    };
    const auto from_table = [&](Shape row) {
      row.insert(row.begin(), 3);
      return look_up(b, weights(row), g_.input(domain, {}, DType::I32).apply(Math::Min, 2), domain,
                     true);
    };
    if (shape.empty() || chance(6)) return from_table(shape);
    const std::int64_t k = std::min(pick<std::int64_t>({2, 5, 9, 24}),
                                    options_.widest * shape.back() / size_of(shape) + 1);
    const std::int64_t n = std::exchange(shape.back(), k);
    if (shape.size() == 1 && chance(3)) {
      const Value own =
          chance(2) ? from_table({n, k})
                    : b.reshape(g_.expr(b.product(make(domain, {5}, 0), weights({5, n * k}))) +
                                    weights({n * k}),
                                {n, k});
      return contract(b, make(domain, shape, depth), {0}, own, {1, 0}, {1});
    }
    if (chance(2)) return b.product(make(domain, shape, depth), weights({k, n}));
    const Expr first = make(domain, shape, 0);
    const Value joined = b.concat(
        {first, make(domain, shape, 0) - first, make(domain, shape, depth)}, shape.size() - 1);
    return g_.expr(b.product(joined, weights({3 * k, n}))) + weights({n});
  }

  /// Has no ties, at which rounding would decide where a gradient goes.
  Expr distinct(Domain domain, const Shape& shape, int depth) {
    const Expr x = make(domain, shape, depth);
    return x + g_.input(domain, shape, options_.dtype);
  }

  Expr reduction(const Shape& shape, int depth) {
    const Value empty = g_.b.constant(Scalar::real(0.5), options_.dtype);
    const auto message = [&] { return make(g_.edges, shape, depth); };
    switch (below(13)) {
      case 8: return g_.expr(reduce_variance(g_.b, message(), g_.to_dst, chance(2)));
      case 9: {
        const Value score = make(g_.edges, chance(2) ? shape : Shape(shape.size(), 1), depth);
        return g_.expr(reduce_softmax(g_.b, score, message(), g_.to_dst));
      }
      case 10:
      case 11: {
        const Expr linear = g_.expr(contraction(g_.edges, shape, depth));
        const Expr factor = make(g_.edges, Shape(shape.size(), 1), 0);
        return g_.expr(reduce_mean(
            g_.b, chance(2) ? linear * factor : linear / (factor * factor + 1), g_.to_dst, empty));
      }
      case 0:
      case 1:
        return g_.expr(reduce_or(g_.b, pick({Combine::Max, Combine::Min}),
                                 distinct(g_.edges, shape, depth), g_.to_dst, empty));
      case 2:
        return g_.reduce(make(g_.edges, shape, depth).apply(Math::Sin) * 0x1p-9 + 1, Combine::Prod);
      case 3: return recurrence(shape, depth);
      default: return g_.expr(reduce_mean(g_.b, make(g_.edges, shape, depth), g_.to_dst, empty));
    }
  }

  /// A fold in which order matters.
  Expr recurrence(const Shape& shape, int depth) {
    const Type type{g_.edges, options_.dtype, shape};
    const Type weight{kUniform, options_.dtype, shape};
    Builder step(g_.b.sets(), {type, type, weight});
    const Expr state(step, step.input(0));
    const Value next =
        (state * state.with(step.input(2)) * 0.5 + state.with(step.input(1))).apply(Math::Tanh);
    const std::vector<Value> operands{make(g_.dst, shape, 0), make(g_.edges, shape, depth),
                                      g_.input(kUniform, shape, options_.dtype)};
    return g_.expr(
        g_.b.scan_final(g_.b.scan(step.finish({&next, 1}), g_.to_dst, chance(2), operands), 0));
  }

  Random& random_;
  ProgramOptions options_;
  OneGraph g_;
  std::vector<Value> made_;
};

std::uint64_t from_environment(const char* name, std::uint64_t otherwise) {
  const char* text = std::getenv(name);
  return text == nullptr ? otherwise : std::stoull(text);
}

}  // namespace

Program random_program(Random& random, const ProgramOptions& options) {
  return Generator(random, options).run();
}

std::vector<std::uint64_t> seeds(int count) {
  std::vector<std::uint64_t> list(from_environment("TIGA_TEST_SEEDS", count));
  std::iota(list.begin(), list.end(), from_environment("TIGA_TEST_FIRST_SEED", 0));
  return list;
}

}  // namespace tiga::testing
