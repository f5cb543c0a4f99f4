// A whole function as one computation graph: programs, and operations that only the host can run.
// It holds no sizes, so one schedule serves any numbers of nodes and edges.
#pragma once

#include <memory>
#include <optional>

#include "ir/program.h"

namespace tiga::flow {

/// A tensor, or a number that a program takes.
using Value = Id<struct TensorTag>;
/// What a tensor shares with its views.
using Memory = Id<struct MemoryTag>;

enum class Kind : std::uint8_t {
  Input,    ///< Its one output comes from the caller.
  Program,  ///< It runs as its program.
  Maths,    ///< Its program where that fuses with another, and otherwise the host's own operation.
  View,     ///< Likewise, but a program would copy where the host's operation shares memory.
  Opaque,   ///< Only the host can run it.
  Effect,   ///< Likewise, and it changes hidden state, as drawing random numbers does.
};

struct Node {
  Kind kind = Kind::Opaque;
  /// The same for two nodes that do the same to their inputs.
  std::size_t operation = 0;
  /// Programs fuse only within one setting: a device, and whatever modes the host has.
  std::size_t setting = 0;
  std::vector<Value> inputs, outputs;
  /// The positions of the inputs whose memory it writes to. A node with a program has none.
  std::vector<std::size_t> writes;

  std::shared_ptr<const ir::Program> program;
  /// For each input of the program, a position in `inputs`.
  std::vector<std::size_t> arguments;
  /// The host's number for the graph of the program's one relation, if it has any.
  std::optional<std::size_t> graph;

  /// Its position among the nodes as they were captured.
  std::size_t origin = 0;
};

struct Graph {
  /// In program order.
  std::vector<Node> nodes;
  /// By value. None is numbered higher than the values are.
  std::vector<Memory> memory;
  std::vector<Value> results;
  /// Values to which a gradient may be asked for. What reads one must be a step of its own.
  std::vector<Value> exposed;
  /// Whether it is the body of a loop, whose results are used together and whose every step counts.
  bool is_body = false;

  [[nodiscard]] std::size_t memory_of(Value value) const { return memory[value.index()].index(); }
};

/// By memory: whether a node writes to it.
std::vector<bool> written_memory(const Graph& graph);
/// By value: the position of the node that gives it.
std::vector<std::size_t> producers(const Graph& graph);

/// By node: the earlier ones that it must follow, although it may take none of their outputs. A
/// write follows every use of its memory, a use follows the last write, and effects keep their
/// order.
std::vector<std::vector<std::size_t>> control_edges(const Graph& graph);

/// Throws an internal error unless each value is given once, before its uses, and programs fit
/// their nodes.
void verify(const Graph& graph);

}  // namespace tiga::flow
