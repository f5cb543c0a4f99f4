#include "services.h"

#include <bit>

namespace nb = nanobind;
using namespace nb::literals;

namespace tiga::python {
namespace {

struct Release {
  nb::handle tensor;

  void operator()(void* /*data*/) const {
    if (!nb::is_alive()) return;
    const nb::gil_scoped_acquire gil;
    tensor.dec_ref();
  }
};

}  // namespace

void* data_of(nb::handle tensor) {
  static const nb::handle data_ptr = PyUnicode_InternFromString("data_ptr");
  return std::bit_cast<void*>(nb::cast<std::uintptr_t>(tensor.attr(data_ptr)()));
}

std::shared_ptr<void> memory_of(nb::object tensor) {
  void* data = data_of(tensor);
  return {data, Release{tensor.release()}};
}

nb::handle tensor_behind(const std::shared_ptr<void>& memory) {
  return std::get_deleter<Release>(memory)->tensor;
}

cuda::Handle Services::stream() {
  const nb::gil_scoped_acquire gil;
  return std::bit_cast<cuda::Handle>(nb::cast<std::uintptr_t>(functions_[2]()));
}

cuda::Memory Services::allocate(std::int64_t bytes) {
  const nb::gil_scoped_acquire gil;
  return memory_of(new_empty(DType::U8)(bytes));
}

nb::object Services::tensor_of(const cuda::Indices& indices) {
  const nb::object dtype =
      nb::module_::import_("torch").attr(indices.dtype == DType::I32 ? "int32" : "int64");
  return tensor_behind(indices.owner).attr("view")(dtype).attr("narrow")(0, 0, indices.size);
}

cuda::Indices Services::sorted_order(const cuda::Indices& keys) {
  const nb::gil_scoped_acquire gil;
  cuda::Memory order = memory_of(tensor_of(keys).attr("argsort")("stable"_a = true));
  return {order.get(), keys.size, DType::I64, std::move(order)};
}

void Services::prefix_sum(const cuda::Indices& counts) {
  const nb::gil_scoped_acquire gil;
  tensor_of(counts).attr("cumsum_")(0);
}

}  // namespace tiga::python
