// A plan whose steps have been compiled. It runs on graphs of any size, from any number of threads.
#pragma once

#include <iosfwd>

#include "rewrite/context.h"
#include "runtime/backend.h"

namespace tiga::runtime {

/// How to compile.
struct Settings {
  std::shared_ptr<const Backend> backend;
  rewrite::Options rewrites;
  /// Receives the text of each stage, unless null.
  std::ostream* log = nullptr;
};

/// The size of each of the sets' domains. Throws if the graphs disagree about one. `sizes` has
/// those that no graph gives, and -1 for any other.
std::vector<std::int64_t> sizes_of(const ir::Sets& sets, Graphs graphs,
                                   std::vector<std::int64_t> sizes = {});

class Executable {
 public:
  /// `program` is planned as it stands; `remarks` tell how it was rewritten.
  Executable(ir::Program program, const Settings& settings, std::vector<std::string> remarks = {});

  [[nodiscard]] const plan::Plan& plan() const { return plan_; }
  [[nodiscard]] const ir::Program& program() const { return plan_.program; }
  [[nodiscard]] const std::vector<std::string>& remarks() const { return remarks_; }

  /// Whether a call is over within microseconds.
  [[nodiscard]] bool is_brief(std::span<const std::int64_t> sizes) const {
    return kernels_->is_brief(sizes);
  }

  /// The sizes are from `sizes_of`.
  void run(const Call::Arguments& arguments, Host& host) const;

  [[nodiscard]] std::string listing(Listing kind) const { return backend_->listing(plan_, kind); }

 private:
  std::shared_ptr<const Backend> backend_;
  plan::Plan plan_;
  std::vector<std::string> remarks_;
  Releases releases_;
  std::shared_ptr<const Kernels> kernels_;
};

}  // namespace tiga::runtime
