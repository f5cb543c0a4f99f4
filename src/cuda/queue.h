// The work of one call, on one thread: all of it goes to the host's stream, in order.
#pragma once

#include <span>

#include "cuda/device.h"
#include "cuda/host.h"

namespace tiga::cuda {

struct Grid {
  std::int64_t blocks = 1;
  int threads = 256;
  std::int64_t shared_bytes = 0;
};

class Queue {
 public:
  Queue(std::shared_ptr<const Device> device, Host& host)
      : device_(std::move(device)),
        host_(host),
        stream_(host.stream()),
        scope_(device_->context()) {}

  [[nodiscard]] const Device& device() const { return *device_; }
  [[nodiscard]] Host& host() const { return host_; }

  /// Uninitialised, with room for one more, which a kernel may read and ignore.
  [[nodiscard]] Indices indices(std::int64_t size, DType dtype) const;

  /// `arguments` has the address of each.
  void launch(Handle function, const Grid& grid, std::span<void*> arguments) const;
  /// Arguments are addresses, 64-bit numbers, Indices, and plain structs that the kernel has too.
  template <typename... Arguments>
  void launch(Utility module, const char* name, const Grid& grid,
              const Arguments&... arguments) const {
    [&](auto... values) {
      std::array<void*, sizeof...(values)> addresses{static_cast<void*>(&values)...};
      launch(device_->utility(module, name), grid, addresses);
    }(passed(arguments)...);
  }
  /// For a kernel whose threads stride over `count` items.
  [[nodiscard]] Grid grid_for(std::int64_t count) const;

  void fill(const void* data, unsigned char byte, std::int64_t bytes) const;
  /// Each address may be the device's or the host's.
  void copy(void* to, const void* from, std::int64_t bytes) const;

  /// Waits for all earlier work. That cannot be while a CUDA graph is captured, for which `why`
  /// gives the reason and the remedy.
  void wait(std::string_view why) const;
  /// Likewise, and then has a small value from the device.
  template <typename Value>
  [[nodiscard]] Value fetch(const void* from, std::string_view why) const {
    Value value{};
    fetch(&value, from, sizeof(value), why);
    return value;
  }
  void refuse_capture(std::string_view why) const;

  /// As `Ids` in the prelude.
  struct Ids {
    void* data;
    std::int64_t is_wide;
  };
  static Ids passed(const Indices& ids) { return {ids.data, ids.dtype == DType::I64 ? 1 : 0}; }

 private:
  static const void* passed(const void* address) { return address; }
  static std::int64_t passed(std::integral auto number) {
    return static_cast<std::int64_t>(number);
  }
  static double passed(double number) { return number; }
  template <typename Struct>
    requires std::is_class_v<Struct> && std::is_trivially_copyable_v<Struct>
  static Struct passed(const Struct& value) {
    return value;
  }

  [[nodiscard]] const Driver& driver() const { return device_->context().driver(); }
  void fetch(void* to, const void* from, std::size_t bytes, std::string_view why) const;

  std::shared_ptr<const Device> device_;
  Host& host_;
  Handle stream_;
  Context::Scope scope_;
};

}  // namespace tiga::cuda
