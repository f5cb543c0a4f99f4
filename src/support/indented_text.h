// Text of nested blocks, written a line at a time.
#pragma once

#include <string>

#include "support/text.h"

namespace tiga {

class IndentedText {
 public:
  template <typename... Parts>
  void line(const Parts&... parts) {
    ((out_ << std::string(2 * depth_, ' ')) << ... << parts) << '\n';
  }

  void indent() { ++depth_; }
  void outdent() { --depth_; }
  [[nodiscard]] std::string str() const { return out_.str(); }

 private:
  TextStream out_;
  std::size_t depth_ = 0;
};

}  // namespace tiga
