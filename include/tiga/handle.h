// How the public classes hide what they are made of.
#pragma once

#include <memory>
#include <utility>

namespace tiga::api {

struct Compiled;
struct Reduction;
struct Role;
struct Topology;
struct Traced;

/// Shares an immutable object of the library. Moving one copies it, so none is ever empty.
template <typename Impl>
class Handle {
 public:
  explicit Handle(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}
  Handle(const Handle&) = default;
  Handle& operator=(const Handle&) = default;
  ~Handle() = default;

  [[nodiscard]] const Impl& impl() const { return *impl_; }

 private:
  std::shared_ptr<const Impl> impl_;
};

}  // namespace tiga::api
