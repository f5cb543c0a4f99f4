// Pictures of dataflow graphs. All labels are shown as they are, whatever characters they hold.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

namespace tiga {

struct Box {
  /// Two lines of text.
  std::string name, type;
  /// Positions of other boxes. The second kind of arrow is dashed.
  std::vector<std::size_t> inputs, control_inputs;
  std::optional<std::size_t> cluster;
  bool is_result = false;
};

/// Graphviz text. `titles` has one for each cluster.
std::string to_dot(std::span<const Box> boxes, std::span<const std::string> titles);

}  // namespace tiga
