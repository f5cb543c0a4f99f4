// The functions that `cpu::math` expands, for float32 and float64 at any number of lanes.
//
// Beside each is its largest measured error, rounded up, in units of the last place: float32, then
// float64, with or without a fused multiply-add. Denormal results count. NaN, infinities and the
// sign of zero come out as in the C library.
#pragma once

#include "cpu/target.h"
#include "kernel/builder.h"

namespace tiga::cpu::approximate {

using kernel::Val;

Val exp(const Target& target, Val x);  ///< 2.5, 1.5
Val expm1(Val x);                      ///< 2, 2.5
Val sigmoid(Val x);                    ///< 3.5, 2.5
Val tanh(Val x);                       ///< 3, 3
Val erf(Val x);                        ///< 1.5, 2

Val log(Val x);                               ///< 1, 1
Val log1p(Val x);                             ///< 1, 1
Val pow(const Target& target, Val x, Val y);  ///< 0.51, 1

Val sin(const Target& target, Val x);  ///< 2.5, 2
Val cos(const Target& target, Val x);  ///< 2.5, 2
Val atan2(Val y, Val x);               ///< 2.5, 2

}  // namespace tiga::cpu::approximate
