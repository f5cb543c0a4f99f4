// The rows of an implicit graph, in closed form. The build embeds this file in a CUDA module too,
// so it includes nothing, and its functions are marked for whichever side compiles them.
#ifndef TIGA_GRAPH_RULE_H
#define TIGA_GRAPH_RULE_H

#ifndef TIGA_ON_DEVICE
#define TIGA_ON_DEVICE
#endif

namespace tiga {

constexpr int kMaxGridAxes = 8;

/// For the rows of one side. Edges are numbered row by row on the *given* side: the destinations,
/// unless the graph has been transposed. `Int` has 64 bits.
template <typename Int>
struct Rule {
  /// Row r has the positions [starts[r], starts[r + 1]). A stencil reads them only for edge ids.
  const Int* starts;
  const Int* given_starts;
  /// Of blocks: a row's neighbours are consecutive, from this one on.
  const Int* firsts;
  const Int* given_firsts;
  /// Of a stencil: the extent of each axis, whether each wraps, and then a move along each for each
  /// of the `taps`, which is shorter than the axis and leads away from the given side.
  const Int* grid;
  /// By tap and axis, what `edge.offset` reads.
  const Int* offsets;
  /// Blocks have no axes.
  Int axes, taps;
  Int is_given;

  /// Of blocks.
  [[nodiscard]] TIGA_ON_DEVICE Int id_between(Int row, Int neighbour) const {
    const Int given = is_given != 0 ? row : neighbour;
    return given_starts[given] - given_firsts[given] + (is_given != 0 ? neighbour : row);
  }

  /// Of a stencil: lists the neighbour of each of a row's edges and, unless those arrays are null,
  /// its id and its tap. Ids rise. Returns the row's length.
  template <typename Index>
  TIGA_ON_DEVICE Int list(Int row, Index* neighbours, Index* ids, Index* used) const {
    const Cell cell = cell_of(row);
    Int length = 0;
    for (Int i = 0; i < taps; ++i) {
      // With offsets in lexicographic order, only the edges that wrap need sorting.
      const Int tap = is_given != 0 ? i : taps - 1 - i;
      const Int neighbour = moved(cell, tap, is_given != 0 ? 1 : -1);
      if (neighbour < 0) continue;
      Int slot = length++;
      if (ids != nullptr) {
        const Int id = is_given != 0 ? starts[row] + slot : id_of_tap(neighbour, tap);
        for (; slot > 0 && ids[slot - 1] > id; --slot) {
          neighbours[slot] = neighbours[slot - 1];
          ids[slot] = ids[slot - 1];
          if (used != nullptr) used[slot] = used[slot - 1];
        }
        ids[slot] = static_cast<Index>(id);
      }
      neighbours[slot] = static_cast<Index>(neighbour);
      if (used != nullptr) used[slot] = static_cast<Index>(tap);
    }
    return length;
  }

 private:
  struct Cell {
    Int at[kMaxGridAxes];  // NOLINT(*-avoid-c-arrays)
  };

  [[nodiscard]] TIGA_ON_DEVICE Cell cell_of(Int node) const {
    Cell cell{};
    for (Int axis = axes - 1; axis > 0; --axis) {
      cell.at[axis] = node % grid[axis];
      node /= grid[axis];
    }
    cell.at[0] = node;
    return cell;
  }

  /// The node that a tap leads to, forwards or backwards, or -1 beyond the border.
  [[nodiscard]] TIGA_ON_DEVICE Int moved(const Cell& cell, Int tap, Int sign) const {
    Int node = 0;
    for (Int axis = 0; axis < axes; ++axis) {
      const Int extent = grid[axis];
      Int at = cell.at[axis] + (sign * grid[((2 + tap) * axes) + axis]);
      if (at < 0 || at >= extent) {
        if (grid[axes + axis] == 0) return -1;
        at += at < 0 ? extent : -extent;
      }
      node = (node * extent) + at;
    }
    return node;
  }

  [[nodiscard]] TIGA_ON_DEVICE Int id_of_tap(Int given, Int tap) const {
    Int id = given_starts[given];
    if (given_starts[given + 1] - id == taps) return id + tap;
    const Cell cell = cell_of(given);
    for (Int earlier = 0; earlier < tap; ++earlier) id += moved(cell, earlier, 1) < 0 ? 0 : 1;
    return id;
  }
};

}  // namespace tiga

#endif
