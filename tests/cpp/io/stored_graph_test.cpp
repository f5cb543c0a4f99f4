#include "io/stored_graph.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <random>
#include <string>
#include <vector>

#include "io/convert.h"

namespace tiga::io {
namespace {

using Ids = std::vector<std::int64_t>;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

struct Edges {
  Ids src;
  Ids dst;
  std::int64_t num_src;
  std::int64_t num_dst;

  [[nodiscard]] Graph graph() const {
    return Graph::from_coo(std::span(src), std::span(dst), {num_src, num_dst});
  }
};

/// A third of the edges end at one node.
Edges random_edges(std::int64_t count, std::int64_t num_src, std::int64_t num_dst) {
  std::mt19937_64 random(count);
  Edges edges{.num_src = num_src, .num_dst = num_dst};
  for (std::int64_t edge = 0; edge < count; ++edge) {
    edges.src.push_back(random() % num_src);
    edges.dst.push_back(random() % 3 == 0 ? num_dst / 2 : random() % num_dst);
  }
  return edges;
}

/// Reads all that a kernel would, through vectors whose bounds the sanitizers watch.
std::int64_t traverse(const Graph& graph, Side side) {
  const Adjacency& rows = graph.by(side);
  const Ids nodes(graph.num(opposite(side)), 1);
  const Ids edges(graph.num_edges(), 1);
  std::int64_t total = 0;
  for (const Chunk& chunk : rows.chunks) {
    for (std::int64_t at = chunk.first_edge; at < chunk.end_edge; ++at) {
      total += nodes.at(rows.neighbours[at]) * edges.at(rows.edge_id(at));
    }
  }
  return total;
}

class Stored : public ::testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove(path); }

  [[nodiscard]] std::string contents() const {
    std::string bytes(std::filesystem::file_size(path), '\0');
    std::ifstream(path, std::ios::binary).read(bytes.data(), std::ssize(bytes));
    return bytes;
  }

  void replace(const std::string& bytes) const {
    std::filesystem::remove(path);
    std::ofstream(path, std::ios::binary) << bytes;
  }

  Path path = Path(::testing::TempDir()) / cat("tiga-stored-", getpid());
};

/// Makes the checksums agree with altered contents, as a faulty writer's would.
void seal(std::string& file, const Directory& directory) {
  const auto sum = [&](std::int64_t first, std::int64_t size, std::int64_t into) {
    const std::uint64_t value =
        checksum(std::as_bytes(std::span(file)).subspan(first, size), first);
    std::memcpy(&file[into], &value, sizeof value);
  };
  for (const Section& section : directory.sections) {
    sum(section.offset, section.padded_bytes(), section.offset + section.padded_bytes());
  }
  const std::int64_t offset = directory.sections.back().end();
  sum(offset, std::ssize(file) - offset, 32);
  sum(0, kHeaderBytes - 8, kHeaderBytes - 8);
}

TEST(Checksum, IsXxh64) {
  const std::string text = "Nobody inspects the spammish repetition";
  EXPECT_EQ(checksum({}, 0), 0xef46db3751d8e999);
  EXPECT_EQ(checksum(std::as_bytes(std::span(text)), 0), 0xfbcea83c8a378bf1);
}

TEST_F(Stored, MappedArraysAreAlignedAndPadded) {
  save(random_edges(1000, 30, 20).graph(), {}, path, false);
  const Graph graph = load(path).graph.transposed();
  EXPECT_EQ(graph.built(Side::Src), nullptr);
  const Adjacency& rows = graph.by(Side::Src);
  EXPECT_EQ(graph.built(Side::Src), &rows);
  EXPECT_EQ(rows.rows, 20);
  for (const IndexArray& array : {rows.offsets, rows.neighbours, rows.edge_ids}) {
    EXPECT_EQ(std::bit_cast<std::uintptr_t>(array.data()) % kIndexAlignment, 0);
    for (std::int64_t i = 0; i < kIndexPadding; ++i) EXPECT_EQ(array[array.size() + i], 0);
  }
}

TEST_F(Stored, RangesAreCheckedAloneAndStayValidWhenReleased) {
  const Graph original = random_edges(100'000, 500, 500).graph();
  EXPECT_EQ(original.stored(Side::Dst), nullptr);
  save(original, {}, path, false);
  std::string bytes = contents();
  bytes[load(path).file->find("by_dst", "neighbours")->offset + 4 * 99'000] ^= 1;
  replace(bytes);

  const Graph graph = load(path).graph;
  const StoredRows& rows = *graph.stored(Side::Dst);
  const Adjacency& outline = rows.outline({});
  ASSERT_EQ(outline.chunks, original.by(Side::Dst).chunks);
  rows.check(outline.chunks[0], {});
  rows.release(outline.chunks[0]);
  EXPECT_EQ(outline.neighbours[5], original.by(Side::Dst).neighbours[5]);
  EXPECT_THAT([&] { rows.check(outline.chunks.back(), {}); },
              ThrowsMessage<Error>(HasSubstr("fails its checksum")));
  EXPECT_EQ(traverse(graph, Side::Src), 100'000);
}

TEST_F(Stored, MutatedFilesAreRefusedOrSafe) {
  save(random_edges(200, 9, 14).graph(), {}, path, false);
  const std::string original = contents();
  const Directory directory = load(path).file->directory();
  std::mt19937_64 random(1);
  int refused = 0;
  for (int round = 0; round < 1500; ++round) {
    const Section& section = directory.sections[random() % directory.sections.size()];
    const std::int64_t tail = directory.sections.back().end();
    const Ids places{static_cast<std::int64_t>(random() % kHeaderBytes),
                     static_cast<std::int64_t>(section.offset + random() % (section.bytes() + 64)),
                     static_cast<std::int64_t>(tail + random() % (original.size() - tail))};
    std::string bytes = original;
    bytes[places[round % 3]] ^= static_cast<char>(1 << (random() % 8));
    const bool sealed = round % 4 != 0;
    if (sealed) seal(bytes, directory);
    replace(bytes);
    try {
      const StoredGraph stored = load(path);
      for (const Side side : {Side::Dst, Side::Src}) EXPECT_EQ(traverse(stored.graph, side), 200);
      verify(stored);
      EXPECT_TRUE(sealed) << "an altered byte went unnoticed in round " << round;
    } catch (const Error& error) {
      EXPECT_THAT(error.what(), HasSubstr(path.string()));
      ++refused;
    }
  }
  EXPECT_GT(refused, 1000);
}

TEST_F(Stored, ConvertingWritesTheSameBytesAsSaving) {
  Edges sorted = random_edges(9000, 40, 3000);
  std::ranges::sort(sorted.dst);
  for (const Edges& edges : {random_edges(0, 0, 0), random_edges(0, 3, 2), random_edges(1, 1, 1),
                             random_edges(25'000, 70'000, 5), sorted}) {
    const std::int64_t count = std::ssize(edges.src);
    const Array field{{"edata", "source", "int64", 8, {count}},
                      std::as_bytes(std::span(edges.src))};
    save(edges.graph(), std::span(&field, 1), path, true);
    const std::string saved = contents();

    Converter converter(path, true, 2 * kMinConvertBytes);
    for (std::int64_t first = 0; first < count; first += 777) {
      const std::int64_t size = std::min<std::int64_t>(777, count - first);
      const auto src = std::span(edges.src).subspan(first, size);
      converter.add(src, std::span(edges.dst).subspan(first, size), std::as_bytes(src));
    }
    std::int64_t steps = 0;
    converter.finish(edges.num_src, edges.num_dst, field.section, {}, {},
                     [&](std::int64_t done) { steps += done; });
    EXPECT_TRUE(contents() == saved) << count << " edges";
    EXPECT_EQ(steps, kConvertSteps * count);
  }
}

TEST_F(Stored, ConvertingRefusesMoreEdgesThanItCanMerge) {
  const Ids ids(40'000);
  Converter converter(path, false, kMinConvertBytes);
  EXPECT_THAT([&] { converter.add(ids, ids, {}); },
              ThrowsMessage<Error>(HasSubstr("raise memory")));
  EXPECT_FALSE(std::filesystem::exists(path));
}

TEST_F(Stored, AFileThatAppearsMeanwhileIsKept) {
  Converter converter(path, false, kMinConvertBytes);
  replace("theirs");
  EXPECT_THROW(converter.finish(1, 1, {}, {}), std::filesystem::filesystem_error);
  EXPECT_EQ(contents(), "theirs");
}

}  // namespace
}  // namespace tiga::io
