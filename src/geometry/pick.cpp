#include "geometry/pick.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace tiga::geometry {
namespace {

constexpr int kStep = 8;
/// Steps whose masks fill a word, so that the end of the run is masked once.
constexpr int kSteps = 8;
using Places = std::uint32_t __attribute__((vector_size(4 * kStep)));

enum class Kind : std::uint8_t { NearBox, NearPoint, LabelNearPoint };

/// For each mask, the lanes that it has.
alignas(64) constexpr auto kLanesOf = [] {
  std::array<std::array<std::uint32_t, kStep>, 1 << kStep> table{};
  for (unsigned mask = 0; mask < table.size(); ++mask) {
    for (unsigned lane = 0, count = 0; lane < kStep; ++lane) {
      if ((mask >> lane & 1) != 0) table[mask][count++] = lane;
    }
  }
  return table;
}();

// Vectors go by reference, since functions for different processors pass them differently.
struct Portable {
  using Vector = double __attribute__((vector_size(16)));

  /// The lanes that are at most `limit`, which also raise those of `largest`.
  static unsigned at_most(const Vector& x, double limit, Vector& largest) {
    largest = ((x <= limit) & (x > largest)) ? x : largest;
    return (x[0] <= limit ? 1 : 0) | (x[1] <= limit ? 2 : 0);
  }
  static void clamp(Vector& x, double low, double high) {
    x = x < low ? low : x;
    x = x > high ? high : x;
  }
  static constexpr int kLabels = kStep;
  /// Writes those of `kLabels` labels that are in the mask's lanes, but for `unwanted`, and returns
  /// how many.
  static int compress(const std::uint32_t* labels, unsigned mask, std::uint32_t unwanted,
                      std::uint32_t* to) {
    int count = 0;
    for (int lane = 0; lane < kStep; ++lane) {
      to[count] = labels[lane];
      count += static_cast<int>(mask >> lane) & (labels[lane] != unwanted ? 1 : 0);
    }
    return count;
  }
};

/// Which of the eight points from `place` on are within the limit.
template <typename Lanes, Kind kKind>
unsigned mask_at(const Pick& pick, std::int64_t place, const double* from, std::int64_t stride,
                 std::int64_t dims, typename Lanes::Vector& farthest) {
  using Vector = Lanes::Vector;
  constexpr int kLanes = sizeof(Vector) / sizeof(double);
  unsigned mask = 0;
#pragma GCC unroll 4
  for (int lane = 0; lane < kStep; lane += kLanes) {
    Vector sum{};
#pragma GCC unroll 3
    for (std::int64_t axis = 0; axis < dims; ++axis) {
      Vector x;
      std::memcpy(&x, pick.columns[axis] + place + lane, sizeof(x));
      if constexpr (kKind == Kind::NearBox) {
        Vector nearest = x;
        Lanes::clamp(nearest, from[axis * stride], from[(dims + axis) * stride]);
        x -= nearest;
      } else {
        x -= from[axis * stride];
      }
      sum = axis == 0 ? x * x : sum + x * x;
    }
    if constexpr (kKind == Kind::NearPoint)
      std::memcpy(pick.squares + (place - pick.first) + lane, &sum, sizeof(sum));
    mask |= Lanes::at_most(sum, pick.limit, farthest) << lane;
  }
  return mask;
}

template <typename Lanes, Kind kKind>
std::int64_t pick_with(const Pick pick, const double* from, std::int64_t stride,
                       std::int64_t dims) {
  typename Lanes::Vector farthest{};
  std::int64_t count = 0;
  for (std::int64_t first = pick.first; first < pick.end; first += kStep * kSteps) {
    const std::int64_t size = std::min<std::int64_t>(pick.end - first, kStep * kSteps);
    std::uint64_t masks = 0;
    for (std::int64_t place = first + (size - 1) / kStep * kStep; place >= first; place -= kStep)
      masks = masks << kStep | mask_at<Lanes, kKind>(pick, place, from, stride, dims, farthest);
    masks &= ~std::uint64_t{0} >> (kStep * kSteps - size);
    constexpr int kTaken = kKind == Kind::LabelNearPoint ? Lanes::kLabels : kStep;
    for (std::int64_t place = first; place < first + size; place += kTaken, masks >>= kTaken) {
      const unsigned mask = masks % (1 << kTaken);
      if constexpr (kKind == Kind::LabelNearPoint) {
        count += Lanes::compress(pick.labels + place, mask, pick.unwanted, pick.picked + count);
      } else {
        Places places;
        std::memcpy(&places, kLanesOf[mask].data(), sizeof(places));
        places += static_cast<std::uint32_t>(place);
        std::memcpy(pick.picked + count, &places, sizeof(places));
        count += std::popcount(mask);
      }
    }
  }
  if (kKind == Kind::LabelNearPoint && pick.farthest != nullptr) {
    std::array<double, sizeof(farthest) / sizeof(double)> lanes{};
    std::memcpy(lanes.data(), &farthest, sizeof(farthest));
    *pick.farthest = std::ranges::max(lanes);
  }
  return count;
}

template <typename Lanes, Kind kKind>
[[gnu::flatten]] std::int64_t pick_any(const Pick& pick, const double* from) {
  if (pick.columns.dims != 3)
    return pick_with<Lanes, kKind>(pick, from, pick.from_stride, pick.columns.dims);
  // No store can change a copy, so it stays in registers.
  std::array<double, kKind == Kind::NearBox ? 6 : 3> own{};
#pragma GCC unroll 6
  for (std::size_t axis = 0; axis < own.size(); ++axis) own[axis] = from[axis * pick.from_stride];
  return pick_with<Lanes, kKind>(pick, own.data(), 1, 3);
}

#ifdef __x86_64__
struct Avx2 {
  using Vector = double __attribute__((vector_size(32)));

  [[gnu::target("avx2")]] static unsigned at_most(const Vector& x, double limit, Vector& largest) {
    const __m256d is_within = _mm256_cmp_pd(x, _mm256_set1_pd(limit), _CMP_LE_OQ);
    largest = _mm256_max_pd(largest, _mm256_and_pd(x, is_within));
    return _mm256_movemask_pd(is_within);
  }
  [[gnu::target("avx2")]] static void clamp(Vector& x, double low, double high) {
    x = _mm256_min_pd(_mm256_max_pd(x, _mm256_set1_pd(low)), _mm256_set1_pd(high));
  }
  static constexpr int kLabels = kStep;
  [[gnu::target("avx2")]] static int compress(const std::uint32_t* labels, unsigned mask,
                                              std::uint32_t unwanted, std::uint32_t* to) {
    const __m256i all = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(labels));
    const __m256i skipped = _mm256_cmpeq_epi32(all, _mm256_set1_epi32(static_cast<int>(unwanted)));
    mask &= ~_mm256_movemask_ps(_mm256_castsi256_ps(skipped));
    const __m256i lanes = _mm256_load_si256(reinterpret_cast<const __m256i*>(&kLanesOf[mask]));
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(to), _mm256_permutevar8x32_epi32(all, lanes));
    return std::popcount(mask);
  }
  template <Kind kKind>
  [[gnu::target("avx2"), gnu::flatten]] static std::int64_t run(const Pick& pick,
                                                                const double* from) {
    return pick_any<Avx2, kKind>(pick, from);
  }
};

struct Avx512 {
  using Vector = double __attribute__((vector_size(64)));

  [[gnu::target("avx512f")]] static unsigned at_most(const Vector& x, double limit,
                                                     Vector& largest) {
    const __mmask8 mask = _mm512_cmp_pd_mask(x, _mm512_set1_pd(limit), _CMP_LE_OQ);
    largest = _mm512_mask_max_pd(largest, mask, largest, x);
    return mask;
  }
  // The unmasked forms make GCC 12 warn of a variable in its own header.
  [[gnu::target("avx512f")]] static void clamp(Vector& x, double low, double high) {
    x = _mm512_maskz_min_pd(0xff, _mm512_maskz_max_pd(0xff, x, _mm512_set1_pd(low)),
                            _mm512_set1_pd(high));
  }
  static constexpr int kLabels = 2 * kStep;
  [[gnu::target("avx512f")]] static int compress(const std::uint32_t* labels, unsigned mask,
                                                 std::uint32_t unwanted, std::uint32_t* to) {
    const __m512i all = _mm512_loadu_si512(labels);
    const __mmask16 kept =
        _mm512_mask_cmpneq_epi32_mask(mask, all, _mm512_set1_epi32(static_cast<int>(unwanted)));
    // Into a register first: straight to memory is very slow on AMD processors.
    _mm512_storeu_si512(to, _mm512_mask_compress_epi32(all, kept, all));
    return std::popcount(static_cast<unsigned>(kept));
  }
  template <Kind kKind>
  [[gnu::target("avx512f"), gnu::flatten]] static std::int64_t run(const Pick& pick,
                                                                   const double* from) {
    return pick_any<Avx512, kKind>(pick, from);
  }
};

template <typename Lanes>
constexpr Picker kPickerOf{Lanes::template run<Kind::NearBox>, Lanes::template run<Kind::NearPoint>,
                           Lanes::template run<Kind::LabelNearPoint>};
#endif

}  // namespace

const std::vector<Picker>& pickers() {
  static const std::vector<Picker> all = [] {
    std::vector<Picker> found;
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f")) found.push_back(kPickerOf<Avx512>);
    if (__builtin_cpu_supports("avx2")) found.push_back(kPickerOf<Avx2>);
#endif
    found.push_back({pick_any<Portable, Kind::NearBox>, pick_any<Portable, Kind::NearPoint>,
                     pick_any<Portable, Kind::LabelNearPoint>});
    return found;
  }();
  return all;
}

}  // namespace tiga::geometry
