#include "api/graph.h"

#include "api/array.h"
#include "api/host.h"
#include "graph/implicit.h"
#include "io/stored_graph.h"
#include "ir/mistakes.h"

namespace tiga::api {
namespace {

v1::Graph share_graph(Graph graph, std::shared_ptr<const io::MappedFile> file = {}) {
  const GraphKind kind{.index_type = graph.index_type()};
  return v1::Graph(std::make_shared<const Topology>(
      Topology{std::make_unique<Graph>(std::move(graph)), kind, std::move(file)}));
}

v1::Graph share_graph(ImplicitGraph graph) {
  const GraphKind kind{graph.axes() > 0 ? ir::Form::Stencil : ir::Form::Ranges, graph.axes(),
                       graph.index_type()};
  return v1::Graph(std::make_shared<const Topology>(
      Topology{std::make_unique<ImplicitGraph>(std::move(graph)), kind, {}}));
}

IndexSpan ids_in(std::string_view name, const v1::Array& ids) {
  if (ids.dtype() != DType::I32 && ids.dtype() != DType::I64)
    fail(ErrorKind::Type, name, " has dtype ", full_name(ids.dtype()), "; pass int32 or int64 ids");
  if (ids.shape().size() != 1) {
    fail(ErrorKind::Value, name, " has shape ", ir::describe_shape(ids.shape()),
         "; pass a vector of ids");
  }
  return {ids.data(), ids.size(), ids.dtype()};
}

std::int64_t count_in(std::string_view name, std::int64_t count) {
  if (count < 0) ir::refuse_count(name, count);
  return count;
}

DType dtype_in(const io::MappedFile& file, const io::Section& section) {
  for (int i = 0; i <= static_cast<int>(DType::F64); ++i) {
    const auto dtype = static_cast<DType>(i);
    if (full_name(dtype) != section.dtype) continue;
    if (section.item_bytes == size_of(dtype)) return dtype;
    io::fail_damaged(file.path(), section.title(), " has elements of ", section.item_bytes,
                     " bytes, but is ", section.dtype);
  }
  fail(ErrorKind::Type, file.path().string(), " holds ", section.title(), " as ", section.dtype,
       ", which kernels cannot read; convert it before saving");
}

v1::Array stored_field(const Topology& topology, std::string_view group, std::string_view name) {
  if (!topology.file) {
    fail(ErrorKind::Value, "the graph has no ", group, "['", name,
         "']; only one from Graph::load has stored fields");
  }
  const io::MappedFile& file = *topology.file;
  if (const io::Section* section = file.find(group, name)) {
    return {file.contents(*section).data(), dtype_in(file, *section), v1::Shape(section->shape),
            topology.file};
  }

  std::vector<std::string> others;
  for (const io::Section& section : file.directory().sections) {
    if (section.group.ends_with("data")) others.push_back(section.title());
  }
  fail(ErrorKind::Value, file.path().string(), " has no ", group, "['", name, "']; it holds ",
       others.empty() ? "no fields" : join(others));
}

}  // namespace

std::string GraphKind::describe() const {
  const std::string ids = cat(" with ", 8 * size_of(index_type), "-bit ids");
  if (form == ir::Form::Stencil) return cat("a stencil of ", axes, " axes", ids);
  return (form == ir::Form::Stored ? "a graph of stored edges" : "a graph of all pairs") + ids;
}

}  // namespace tiga::api

namespace tiga::v1 {

Graph Graph::from_csr(const Array& row_ptr, const Array& col_idx, Count num_src) {
  return api::share_graph(tiga::Graph::from_csr(api::ids_in("row_ptr", row_ptr),
                                                api::ids_in("col_idx", col_idx),
                                                {.num_src = num_src}, api::openmp_workers()));
}

Graph Graph::from_coo(const Array& src, const Array& dst, Count num_src, Count num_dst) {
  return api::share_graph(tiga::Graph::from_coo(api::ids_in("src", src), api::ids_in("dst", dst),
                                                {.num_src = num_src, .num_dst = num_dst},
                                                api::openmp_workers()));
}

Graph Graph::stencil(const std::vector<std::int64_t>& dims,
                     const std::vector<std::vector<std::int64_t>>& offsets,
                     const std::vector<bool>& periodic) {
  const std::vector<bool> for_all(dims.size(), !periodic.empty() && periodic[0]);
  return api::share_graph(
      ImplicitGraph::from_stencil({dims, offsets, periodic.size() > 1 ? periodic : for_all}));
}

Graph Graph::dense(std::int64_t num_src, Count num_dst) {
  return api::share_graph(ImplicitGraph::from_blocks(
      {{api::count_in("num_src", num_src), api::count_in("num_dst", num_dst.value_or(num_src))}}));
}

Graph Graph::triangular(std::int64_t num_entities) {
  const std::int64_t count = api::count_in("num_entities", num_entities);
  return api::share_graph(ImplicitGraph::from_blocks({{count, count, true}}));
}

Graph Graph::cu_seqlens(const Array& cu_seqlens, bool causal) {
  return api::share_graph(
      ImplicitGraph::from_blocks(blocks_between(api::ids_in("cu_seqlens", cu_seqlens), causal)));
}

Graph Graph::load(const std::filesystem::path& path, bool verify) {
  const io::StoredGraph stored = io::load(path);
  io::require_known_groups(*stored.file);
  if (verify) io::verify(stored, api::openmp_workers());
  return api::share_graph(stored.graph, stored.file);
}

std::int64_t Graph::num_src() const { return impl().graph->num(Side::Src); }
std::int64_t Graph::num_dst() const { return impl().graph->num(Side::Dst); }
std::int64_t Graph::num_edges() const { return impl().graph->num_edges(); }

Graph Graph::transpose() const {
  if (const auto* implicit = dynamic_cast<const ImplicitGraph*>(impl().graph.get()))
    return api::share_graph(implicit->transposed());
  return api::share_graph(dynamic_cast<const tiga::Graph&>(*impl().graph).transposed());
}

Array Graph::ndata(std::string_view name) const { return api::stored_field(impl(), "ndata", name); }
Array Graph::srcdata(std::string_view name) const {
  return api::stored_field(impl(), "srcdata", name);
}
Array Graph::dstdata(std::string_view name) const {
  return api::stored_field(impl(), "dstdata", name);
}
Array Graph::edata(std::string_view name) const { return api::stored_field(impl(), "edata", name); }
Array Graph::gdata(std::string_view name) const { return api::stored_field(impl(), "gdata", name); }

}  // namespace tiga::v1
