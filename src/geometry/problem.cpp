#include "geometry/problem.h"

#include <cmath>
#include <iomanip>
#include <limits>

#include "support/error.h"
#include "support/memory.h"

namespace tiga::geometry {
namespace {

[[noreturn]] void refuse(const Room& room, double count, const char* unit, std::int64_t bytes) {
  fail(ErrorKind::Memory, room.argument, " is ", room.value, ", which gives about ",
       std::setprecision(3), count, " ", unit, ". They need ",
       format_bytes(count * static_cast<double>(bytes)), ", but the device has ",
       format_bytes(static_cast<double>(room.bytes)), " of memory; lower it, or check its units");
}

}  // namespace

double squared_limit(double distance) {
  constexpr double kLargest = std::numeric_limits<double>::max();
  double limit = std::min(distance * distance, kLargest);
  while (std::sqrt(limit) > distance) limit = std::nextafter(limit, 0.0);
  while (limit < kLargest && std::sqrt(std::nextafter(limit, kLargest)) <= distance)
    limit = std::nextafter(limit, kLargest);
  return limit;
}

void Room::require_edges(double edges, std::int64_t edge_bytes) const {
  if (!holds(edges, edge_bytes)) refuse(*this, edges, "edges", edge_bytes);
}

void Room::require_images(double images, std::int64_t dims) const {
  const std::int64_t image_bytes = 24 * dims + 48;  // coordinates and offsets twice, and sorting
  if (!holds(images, image_bytes)) refuse(*this, images, "periodic images", image_bytes);
  if (images > static_cast<double>(kMaxPoints)) {
    fail(ErrorKind::Memory, argument, " is ", value, ", which gives about ", images,
         " periodic images, but a search takes ", kMaxPoints, " at most; lower it");
  }
}

void require_size(const Problem& problem) {
  const std::int64_t points = std::max(problem.queries.count, problem.candidates.count);
  if (points > kMaxPoints) {
    fail(ErrorKind::Memory, "there are ", points, " points, but a search takes ", kMaxPoints,
         " at most; search them in parts");
  }
  require_memory(problem.members, 48, cat("a batch of ", problem.members, " members"),
                 "number them from 0");
}

}  // namespace tiga::geometry
