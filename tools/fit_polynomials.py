"""Fits the polynomials behind the vector exp, log, tanh, erf, sin, cos and atan2.

    python3 tools/fit_polynomials.py > src/cpu/coefficients.h

Needs mpmath. Each polynomial P minimises the largest relative error of the formula that uses it.
"""

import itertools
import struct
from collections.abc import Callable
from dataclasses import dataclass

from mpmath import mp, mpf

mp.dps = 50
GRID_POINTS = 400
EXCHANGES = 8
# Range reduction rounds, so a reduced argument can lie a little outside its interval.
MARGIN = mpf("1.002")

Function = Callable[[mpf], mpf]


@dataclass(frozen=True)
class Fit:
    """The approximation `exact(x) = base(x) + factor(x) * P(variable(x))`."""

    name: str
    formula: str
    exact: Function
    base: Function
    factor: Function
    variable: Function
    interval: tuple[mpf, mpf]
    terms: tuple[int, int]
    """How many coefficients float32 and float64 get."""
    unit: Function | None = None
    """What an error in `exact` is measured against, if not `exact` itself."""


def square(x: mpf) -> mpf:
    return x * x


def cube(x: mpf) -> mpf:
    return x**3


def same(x: mpf) -> mpf:
    return x


def one(_: mpf) -> mpf:
    return mpf(1)


HALF_LN2 = mp.ln2 / 2 * MARGIN
QUARTER_PI = mp.pi / 4 * MARGIN**10
LOG_LIMIT = (mp.sqrt(2) - 1) / (mp.sqrt(2) + 1) * MARGIN

# fmt: off
FITS = (
    Fit("Exp", "exp(r) = 1 + r P(r) for |r| <= ln(2) / 2",
        mp.exp, one, same, same, (-HALF_LN2, HALF_LN2), (5, 11)),
    Fit("Expm1", "exp(r) - 1 = r + r^2 P(r) for |r| <= ln(2) / 2",
        mp.expm1, same, square, same, (-HALF_LN2, HALF_LN2), (5, 11)),
    Fit("Tanh", "tanh(r) = r + r^3 P(r^2) for |r| <= ln(2) / 4",
        mp.tanh, same, cube, square, (mpf(0), HALF_LN2 / 2), (2, 6)),
    Fit("Log", "log((1 + s) / (1 - s)) = 2 s + s^3 P(s^2) for |s| <= 3 - 2 sqrt(2)",
        lambda s: 2 * mp.atanh(s), lambda s: 2 * s, cube, square, (mpf(0), LOG_LIMIT), (3, 7)),
    Fit("ErfNear", "erf(x) = x + x P(x^2) for |x| <= 1",
        mp.erf, same, same, square, (mpf(0), mpf(1)), (7, 12)),
    Fit("ErfFar", "log(1 - erf(x)) = P(x - 1) for 1 <= x <= 6, as closely as erf needs",
        lambda x: mp.log(mp.erfc(x)), lambda _: mpf(0), one, lambda x: x - 1, (mpf(1), mpf(6)),
        (6, 19), unit=lambda x: mp.erf(x) / mp.erfc(x)),
    Fit("Sin", "sin(r) = r + r^3 P(r^2) for |r| <= pi / 4",
        mp.sin, same, cube, square, (mpf(0), QUARTER_PI), (3, 6)),
    Fit("Cos", "cos(r) = 1 + r^2 P(r^2) for |r| <= pi / 4",
        mp.cos, one, square, square, (mpf(0), QUARTER_PI), (4, 7)),
    Fit("Atan", "atan(t) = t + t^3 P(t^2) for |t| <= 1",
        mp.atan, same, cube, square, (mpf(0), mpf(1)), (8, 20)),
)
# fmt: on


def alternating_peaks(errors: list[mpf], count: int) -> list[int]:
    """The positions of `count` peaks of alternating sign, the highest among them."""
    runs = itertools.groupby(range(len(errors)), key=lambda i: errors[i] > 0)
    peaks = [max(run, key=lambda i: abs(errors[i])) for _, run in runs]
    while len(peaks) > count:
        peaks.pop(0 if abs(errors[peaks[0]]) < abs(errors[peaks[-1]]) else -1)
    return peaks


def remez(fit: Fit, terms: int) -> tuple[list[mpf], mpf]:
    """The best coefficients, lowest power first, and their relative error."""
    low, high = fit.interval
    angles = ((i + mpf("0.5")) / GRID_POINTS for i in range(GRID_POINTS))
    grid = [low + (high - low) * (1 - mp.cospi(angle)) / 2 for angle in angles]
    points = [fit.variable(x) for x in grid]
    goals = [(fit.exact(x) - fit.base(x)) / fit.factor(x) for x in grid]
    weights = [abs(fit.factor(x) / (fit.unit or fit.exact)(x)) for x in grid]
    peaks = [(i + 1) * GRID_POINTS // (terms + 2) for i in range(terms + 1)]
    for _ in range(EXCHANGES):
        rows = [
            [points[i] ** power for power in range(terms)] + [(-1) ** row / weights[i]]
            for row, i in enumerate(peaks)
        ]
        coefficients = list(mp.lu_solve(rows, [goals[i] for i in peaks]))[:terms]
        errors = [
            weight * (mp.polyval(coefficients[::-1], point) - goal)
            for point, goal, weight in zip(points, goals, weights, strict=True)
        ]
        peaks = alternating_peaks(errors, terms + 1)
    return coefficients, max(map(abs, errors))


def float32_literal(number: mpf) -> str:
    return f"{struct.unpack('f', struct.pack('f', float(number)))[0]:.9g}"


def float64_literal(number: mpf) -> str:
    return repr(float(number))


def main() -> None:
    print("// Written by tools/fit_polynomials.py. Coefficients come lowest power first.")
    print("#pragma once\n\n#include <array>\n\nnamespace tiga::cpu {\n\n// clang-format off")
    for fit in FITS:
        print(f"\n// {fit.formula}.")
        for terms, bits, literal in zip(
            fit.terms, (32, 64), (float32_literal, float64_literal), strict=True
        ):
            coefficients, error = remez(fit, terms)
            print(f"inline constexpr std::array k{fit.name}F{bits}{{  // error {float(error):.1e}")
            for first in range(0, terms, 3):
                print("    " + ", ".join(map(literal, coefficients[first : first + 3])) + ",")
            print("};")
    print("\n// clang-format on\n\n}  // namespace tiga::cpu")


if __name__ == "__main__":
    main()
