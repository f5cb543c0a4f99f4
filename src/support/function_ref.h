// Passing a callback without allocating or making the callee a template.
#pragma once

#include <concepts>
#include <type_traits>
#include <utility>

namespace tiga {

template <typename Signature>
class FunctionRef;

/// Refers to a callable object, which must outlive it. Meant for parameters.
template <typename Result, typename... Args>
class FunctionRef<Result(Args...)> {
 public:
  template <std::invocable<Args...> Callable>
    requires(!std::is_same_v<Callable, FunctionRef>)
  FunctionRef(const Callable& callable)  // NOLINT(misc-explicit-constructor)
      : callable_(&callable), call_([](const void* target, Args... args) -> Result {
          return (*static_cast<const Callable*>(target))(std::forward<Args>(args)...);
        }) {}

  Result operator()(Args... args) const { return call_(callable_, std::forward<Args>(args)...); }

 private:
  const void* callable_;
  Result (*call_)(const void*, Args...);
};

}  // namespace tiga
