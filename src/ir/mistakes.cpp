#include "ir/mistakes.h"

#include "support/error.h"

namespace tiga::ir {

std::string describe_shape(std::span<const std::int64_t> shape) {
  return cat("(", join(shape), shape.size() == 1 ? ",)" : ")");
}

std::string describe_rows(std::string_view method, const Shape& features) {
  return cat(method == "edge" ? "(E," : "(N,", features.empty() ? "" : " ", join(features), ")");
}

void refuse_count(std::string_view name, std::int64_t count) {
  fail(ErrorKind::Value, name, " is ", count, "; pass a count of 0 or more");
}

void refuse_field(std::string_view label, std::string_view name, const Shape& shape,
                  std::int64_t rows) {
  std::string_view unit = "nodes";
  if (label == "src") unit = "sources";
  if (label == "dst") unit = "destinations";
  if (label == "edge") unit = "edges";
  fail(ErrorKind::Value, label, "['", name, "'] has shape ", describe_shape(shape),
       ", but the graph has ", rows, " ", unit, "; pass one row for each");
}

void refuse_ndata_beside(std::string_view label) {
  fail(ErrorKind::Value, "ndata= binds both ends of an edge, but ", label,
       "= is given too; pass either ndata=, or src= and dst=");
}

void refuse_ndata_on(std::int64_t num_src, std::int64_t num_dst) {
  fail(ErrorKind::Value, "ndata= needs a square graph, but num_src is ", num_src,
       " and num_dst is ", num_dst, "; pass src= and dst=");
}

void refuse_ended(std::string_view method) {
  fail(
      ErrorKind::Value, "a traced value was used after its call of ", method,
      "() had ended; it holds no data, so return it instead (tg.per_edge() gives one row an edge)");
}

void refuse_broadcast(std::string_view method, std::string_view narrow, std::string_view wide) {
  fail(ErrorKind::Value, "shapes ", narrow, " and ", wide, " would broadcast the ", method,
       " axis against a feature axis; give the first as many axes as the second with "
       "unsqueeze(-1)");
}

void refuse_dim(std::string_view dim, std::int64_t rank) {
  fail(ErrorKind::Index, "dim is ", dim, "; pass one from ", -rank, " to ", rank - 1);
}

void refuse_position(std::string_view position, std::int64_t extent) {
  fail(ErrorKind::Index, "index ", position, " is out of range for a feature axis of extent ",
       extent);
}

void refuse_empty_extreme() {
  fail(ErrorKind::Index, "dim names an axis of extent 0, which has no extreme; name another");
}

void refuse_fill(std::int64_t size, std::string_view shape) {
  fail(ErrorKind::Value, size, " elements do not fill the shape ", shape, "; fix the sizes");
}

void refuse_join(std::string_view shapes, std::int64_t dim) {
  fail(ErrorKind::Value, "shapes ", shapes, " cannot be joined along dim ", dim,
       "; make their other axes agree, with unsqueeze(-1) for one that lacks an axis");
}

void refuse_product(std::string_view shapes, std::int64_t left, std::int64_t right) {
  fail(ErrorKind::Value, "a product of shapes ", shapes, " sums over axes of extents ", left,
       " and ", right, "; make them equal");
}

void refuse_term(std::string_view term, std::string_view product) {
  fail(ErrorKind::Value, "a term of shape ", term, " does not fit a product of shape ", product,
       "; reshape it");
}

void refuse_mask(std::string_view name, std::string_view dtype) {
  fail(ErrorKind::Type, name, " is ", dtype, ", but must be bool; compare it with something");
}

void refuse_setting(std::string_view name, std::string_view value, std::string_view dtype) {
  fail(ErrorKind::Value, name, " is ", value, ", which ", dtype,
       " messages cannot hold; pass a value that they can, or cast the messages");
}

void refuse_score(const Shape& score, const Shape& value) {
  fail(ErrorKind::Value, "online_softmax got a score of shape ", describe_rows("edge", score),
       " and a value of shape ", describe_rows("edge", value),
       "; return the score first, with a shape that is a prefix of the value's, trailing 1s aside");
}

}  // namespace tiga::ir
