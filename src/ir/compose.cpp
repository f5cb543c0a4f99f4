#include "ir/compose.h"

#include <algorithm>
#include <map>

#include "ir/expr.h"
#include "support/error.h"

namespace tiga::ir {
namespace {

/// A weight with a matrix for each head becomes that many products, up to here.
constexpr std::int64_t kMostMatrices = 32;

bool has(const Labels& labels, int label) {
  return std::ranges::find(labels, label) != labels.end();
}

Labels joined(std::initializer_list<Labels> lists) {
  Labels all;
  for (const Labels& list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

/// A value whose axes have names.
struct Named {
  Expr value;
  Labels labels;

  /// Its axes in the order of `order`, with an extent of 1 for each label that it lacks.
  [[nodiscard]] Expr as(const Labels& order) const {
    const Shape from = value.type().shape;
    Shape axes;
    Shape shape;
    for (const int label : order) {
      const auto axis = std::ranges::find(labels, label) - labels.begin();
      if (has(labels, label)) axes.push_back(axis);
      shape.push_back(has(labels, label) ? from[axis] : 1);
    }
    return value.with(value.builder().reshape(value.builder().transpose(value, axes), shape));
  }

  /// Summed over the labels that `needed` lacks, and without axes of extent 1.
  [[nodiscard]] Named keeping(const Labels& needed) const {
    const Shape from = value.type().shape;
    invariant(from.size() == labels.size(), "one label is needed for each axis");
    std::vector<std::size_t> summed;
    Labels kept;
    Shape shape;
    for (std::size_t axis = 0; axis < from.size(); ++axis) {
      if (from[axis] != 1 && has(needed, labels[axis])) {
        kept.push_back(labels[axis]);
        shape.push_back(from[axis]);
      } else {
        summed.push_back(axis);
      }
    }
    Builder& b = value.builder();
    return {value.with(b.reshape(b.fold(Combine::Sum, value, summed), shape)), kept};
  }

  [[nodiscard]] Shape extents(const Labels& some) const {
    Shape shape;
    for (const int label : some)
      shape.push_back(value.type().shape[std::ranges::find(labels, label) - labels.begin()]);
    return shape;
  }
};

Labels filtered(Labels labels, const auto& test) {
  std::erase_if(labels, [&](int label) { return !test(label); });
  return labels;
}

/// `x` times the uniform `w`, a product for each position of the `batch` axes.
Named by_products(const Named& x, const Named& w, const Labels& batch, const Labels& inner) {
  Builder& b = x.value.builder();
  const Labels rows = filtered(x.labels, [&](int label) { return !has(w.labels, label); });
  const Labels columns = filtered(w.labels, [&](int label) { return !has(x.labels, label); });
  const std::int64_t count = size_of(x.extents(batch));
  const std::int64_t k = size_of(x.extents(inner));
  const Shape matrix{k, size_of(w.extents(columns))};
  Shape operand = x.extents(rows);
  operand.push_back(k);

  const Expr xs = x.as(joined({batch, rows, inner}));
  const Expr ws = w.as(joined({batch, inner, columns}));
  const auto part = [&](Value all, std::int64_t i, const Shape& shape) {
    return b.reshape(b.slice(b.reshape(all, {count, size_of(shape)}), 0, i, 1), shape);
  };
  std::vector<Value> products;
  products.reserve(count);
  for (std::int64_t i = 0; i < count; ++i)
    products.push_back(b.product(part(xs, i, operand), part(ws, i, matrix)));
  Shape shape = x.extents(joined({batch, rows}));
  std::ranges::copy(w.extents(columns), std::back_inserter(shape));
  return {xs.with(b.reshape(b.concat(products, 0), shape)), joined({batch, rows, columns})};
}

/// The terms keep the larger operand's order of axes, so that it is read as it lies in memory.
Named by_terms(const Named& small, const Named& large, const Labels& result) {
  const Labels all = joined(
      {filtered(small.labels, [&](int label) { return !has(large.labels, label); }), large.labels});
  return Named{small.as(all) * large.as(all), all}.keeping(result);
}

/// A bijection of 32-bit words in which every bit of the input reaches every bit of the output.
Expr mix(Expr x) {
  const auto fold_down = [](Expr y, int bits) {
    return y.apply(Math::Xor,
                   y.apply(Math::ShiftRight, bits).apply(Math::And, (1 << (32 - bits)) - 1));
  };
  return fold_down(fold_down(fold_down(x, 16) * 0x21f0aaad, 15) * 0x735a2d97, 15);
}

/// Two factors to multiply, and the labels of their product.
struct Pairing {
  std::ptrdiff_t left = 0, right = 0;
  Labels kept;
};

Pairing next_pair(const Builder& builder, std::span<const Value> values,
                  std::span<const Labels> labels, const Labels& result) {
  std::map<std::pair<bool, std::int64_t>, Pairing> by_rank;
  for (std::ptrdiff_t i = 0; i < std::ssize(values); ++i) {
    for (std::ptrdiff_t j = i + 1; j < std::ssize(values); ++j) {
      Labels needed = result;
      std::map<int, std::int64_t> extents;
      for (std::ptrdiff_t k = 0; k < std::ssize(values); ++k) {
        for (std::size_t axis = 0; axis < labels[k].size(); ++axis) {
          const int label = labels[k][axis];
          if (k != i && k != j)
            needed.push_back(label);
          else
            extents[label] = std::max(extents[label], builder.type(values[k]).shape[axis]);
        }
      }
      const Labels fresh = filtered(labels[j], [&](int label) { return !has(labels[i], label); });
      const Labels kept =
          filtered(joined({labels[i], fresh}), [&](int label) { return has(needed, label); });
      std::int64_t size = 1;
      for (const int label : kept) size *= extents[label];
      by_rank.try_emplace({fresh == labels[j], size}, i, j, kept);
    }
  }
  return by_rank.begin()->second;
}

}  // namespace

Value contract(Builder& builder, Value left, const Labels& left_labels, Value right,
               const Labels& right_labels, const Labels& result) {
  Named x = Named{{builder, left}, left_labels}.keeping(joined({right_labels, result}));
  Named w = Named{{builder, right}, right_labels}.keeping(joined({x.labels, result}));
  x = x.keeping(joined({w.labels, result}));
  const Labels shared = filtered(x.labels, [&](int label) { return has(w.labels, label); });
  if (x.extents(shared) != w.extents(shared)) {
    fail(ErrorKind::Value, "a product of feature shapes ", to_string(builder.type(left).shape),
         " and ", to_string(builder.type(right).shape),
         " pairs axes of different extents; make them equal");
  }
  if (x.value.type().domain == kUniform) std::swap(x, w);
  const Labels batch = filtered(shared, [&](int label) { return has(result, label); });
  const Labels inner = filtered(shared, [&](int label) { return !has(result, label); });
  const std::int64_t matrices = size_of(x.extents(batch));
  const bool has_columns = w.labels.size() > shared.size();
  if (w.value.type().domain == kUniform && is_float(w.value.type().dtype) && !inner.empty() &&
      (matrices == 1 || (has_columns && matrices > 0 && matrices <= kMostMatrices))) {
    return by_products(x, w, batch, inner).as(result);
  }
  if (x.value.type().size() > w.value.type().size()) std::swap(x, w);
  return by_terms(x, w, result).as(result);
}

Value contract_all(Builder& builder, std::vector<Value> values, std::vector<Labels> labels,
                   const Labels& result) {
  if (values.size() == 1) {
    return Named{{builder, values[0]}, labels[0]}.keeping(result).as(result);
  }
  while (values.size() > 2) {
    const auto [i, j, kept] = next_pair(builder, values, labels, result);
    values[i] = contract(builder, values[i], labels[i], values[j], labels[j], kept);
    labels[i] = kept;
    values.erase(values.begin() + j);
    labels.erase(labels.begin() + j);
  }
  return contract(builder, values.at(0), labels[0], values[1], labels[1], result);
}

Value checked_index(Builder& builder, Value index, std::int64_t extent, Domain domain, bool wraps) {
  Expr at = Expr(builder, builder.spread(index, domain)).to(DType::I64);
  const Expr in_range = (at < extent) & (at > (wraps ? -extent : 0) - 1);
  at = at.with(builder.check(at, in_range, Fault::IndexOutOfRange, extent));
  return wraps ? select(at < 0, at + extent, at) : at;
}

Value look_up(Builder& builder, Value table, Value index, Domain domain, bool wraps) {
  Shape row = builder.type(table).shape;
  if (row.empty() || row[0] == 0) {
    fail(ErrorKind::Index, "a table of shape ", to_string(row),
         " has no rows to look up; give it some");
  }
  const std::int64_t rows = row[0];
  row.erase(row.begin());
  Shape shape = builder.type(index).shape;
  const std::int64_t count = size_of(shape);
  shape.insert(shape.end(), row.begin(), row.end());
  if (count == 0) return builder.filled({}, {domain, builder.type(table).dtype, shape});

  const Value at = checked_index(builder, builder.reshape(index, {count}), rows, domain, wraps);
  row.insert(row.begin(), 1);
  std::vector<Value> found;
  found.reserve(count);
  for (std::int64_t i = 0; i < count; ++i) {
    const Value one = builder.reshape(builder.slice(at, 0, i, 1), {});
    found.push_back(builder.reshape(builder.lookup(table, one), row));
  }
  return builder.reshape(builder.concat(found, 0), shape);
}

Value random_uniform(Builder& builder, Value seed, Value item, const Shape& shape) {
  const auto low = [](Expr word) { return word.to(DType::I32); };
  const auto high = [](Expr word) { return word.apply(Math::ShiftRight, 32).to(DType::I32); };
  const Expr key(builder, seed);
  const Expr id = key.with(item);
  // Two words an item, so that no two of even billions of items share a stream.
  const Expr first = mix(low(id) + low(key));
  const Expr second = mix(first.apply(Math::Xor, high(key)) + high(id));
  const Expr feature = key.with(builder.reshape(builder.iota(size_of(shape), DType::I32), shape));
  const Expr bits = mix(((feature + first) * 0x2c1b3c6d).apply(Math::Xor, second));
  return bits.apply(Math::And, (1 << 24) - 1).to(DType::F32) * 0x1p-24;
}

}  // namespace tiga::ir
