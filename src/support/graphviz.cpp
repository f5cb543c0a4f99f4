#include "support/graphviz.h"

#include "support/text.h"

namespace tiga {
namespace {

/// The inside of a Graphviz string that shows `text` as it is.
std::string escape(std::string_view text) {
  std::string escaped;
  for (const char letter : text) {
    if (letter == '"' || letter == '\\') escaped += '\\';
    if (letter == '&') {
      escaped += "&amp;";
    } else {
      escaped += static_cast<unsigned char>(letter) < ' ' ? ' ' : letter;
    }
  }
  return escaped;
}

}  // namespace

std::string to_dot(std::span<const Box> boxes, std::span<const std::string> titles) {
  TextStream out;
  out << "digraph tiga {\n  node [shape=box];\n";
  std::vector<std::string> clusters(titles.size());
  for (std::size_t i = 0; i < boxes.size(); ++i) {
    const Box& box = boxes[i];
    const std::string line = cat("  n", i, " [label=\"", escape(box.name), "\\n", escape(box.type),
                                 "\"", box.is_result ? ", peripheries=2" : "", "];\n");
    if (box.cluster) {
      clusters.at(*box.cluster) += "  " + line;
    } else {
      out << line;
    }
  }
  for (std::size_t i = 0; i < clusters.size(); ++i) {
    out << "  subgraph cluster_" << i << " {\n    label=\"" << escape(titles[i]) << "\";\n"
        << clusters[i] << "  }\n";
  }
  for (std::size_t i = 0; i < boxes.size(); ++i) {
    for (const std::size_t input : boxes[i].inputs) out << "  n" << input << " -> n" << i << ";\n";
    for (const std::size_t before : boxes[i].control_inputs) {
      out << "  n" << before << " -> n" << i << " [style=dashed];\n";
    }
  }
  out << "}\n";
  return out.str();
}

}  // namespace tiga
