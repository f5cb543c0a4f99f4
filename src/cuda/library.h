// A shared library that is opened at run time, so that one build serves machines without it.
#pragma once

#include <string>

namespace tiga::cuda {

/// It is never closed: NVIDIA's libraries start threads, and register handlers for the process's
/// exit.
class Library {
 public:
  /// `what` and `remedy` are for the error if it is missing.
  Library(const std::string& path, std::string what, std::string_view remedy);

  /// Converts to a pointer to any function.
  struct Symbol {
    void* address;
    template <typename Function>
    operator Function*() const {  // NOLINT(misc-explicit-constructor)
      return reinterpret_cast<Function*>(address);
    }
  };
  Symbol operator[](const char* name) const;

 private:
  std::string what_;
  void* handle_;
};

}  // namespace tiga::cuda
