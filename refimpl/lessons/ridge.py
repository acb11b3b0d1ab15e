"""The ridge lesson: one fit through the SVD, the path, the filter factors, and the digits that each route keeps."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import count
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from refimpl.estimators.ridge import RidgePath, ridge_path
from refimpl.lessons.lesson import Panel, Topic
from refimpl.lessons.panels import RING, SHOWN_SERIES, by_name, look, series
from refimpl.lessons.problems import Data, Names
from refimpl.lessons.sheets import Sheet, quantities, shown
from refimpl.numerics.checks import EPS, Array, as_number
from refimpl.numerics.svd import centred_svd
from refimpl.reporting.plots import wrapped
from refimpl.reporting.style import BLACK, GREY, logarithmic

CONDITION_NUMBERS = np.logspace(0, 13, 14)
MATRICES = 9  # simulated for each condition number
DEGREE = 8  # of the worked example's polynomial
RATIOS = np.array([0.3, 0.37, 0.4, 0.45, 0.48, 0.5, 0.55, 0.6, 0.65, 0.68, 0.72, 0.8])  # water/cement, of its mixes
STRENGTHS = np.array([60.1, 52.1, 47.0, 39.9, 38.4, 35.0, 34.0, 34.2, 25.4, 23.2, 24.3, 20.1])  # simulated
ROUTES = {
    "normal equations": lambda A, b: np.linalg.solve(A.T @ A, A.T @ b),
    "QR": lambda A, b: np.linalg.solve((qr := np.linalg.qr(A)).R, qr.Q.T @ b),
    "SVD": lambda A, b: np.linalg.lstsq(A, b, rcond=0)[0],
}
BY_HAND = [[8, 6], [6, 8], [4, 2], [2, 4]], [15, 11, 8, 6]  # its squared singular values are 32 and 8
STRIDE = 3  # the slider takes every third of the path's 100 penalties, the last included
FINE_RATIOS = np.linspace(RATIOS[0], RATIOS[-1], 300)


def example() -> dict[str, Any]:
    """Strengths that are `true_strength` plus noise of 3 MPa, and the powers of the water/cement ratio."""
    names = ["t", *(f"t^{k}" for k in range(2, DEGREE + 1))]
    return {"X": powers(RATIOS), "y": STRENGTHS, "names": names, "target": "simulated strength (MPa)"}


def true_strength(ratio: Array) -> Array:
    """A law of Abrams's form, in MPa."""
    return 120 / 10**ratio


def powers(ratio: Array) -> Array:
    """t, t² and so on, where t runs from -1 to 1 over the mixes."""
    t = (ratio - 0.55) / 0.25
    return t[:, None] ** np.arange(1, DEGREE + 1)


class RidgeRegression(Topic):
    """The whole path, and the fit at `alpha`: by default, the penalty of least leave-one-out error."""

    def __init__(
        self,
        X: ArrayLike,
        y: ArrayLike,
        *,
        alpha: float | None = None,
        standardise: bool = True,
        names: Names = None,
        target: str | None = None,
    ) -> None:
        self.data = data = Data.of(X, y, names, target)
        self.standardised = standardise
        self.path = ridge_path(data.X, data.y, standardise=standardise)
        if not (rank := self.path.singular_values.size):
            raise ValueError("every column of X is constant, so there is no coefficient to shrink")
        alpha = self.path.best_alpha if alpha is None else as_number(alpha, "alpha", 0)
        self.chosen = ridge_path(data.X, data.y, [alpha], standardise=standardise)
        self.effects = self.path.coefs * data.X.std(axis=0)  # on one scale: per standard deviation of each input
        self.picked = np.unique(np.linspace(0, rank - 1, SHOWN_SERIES).round().astype(int))  # the directions drawn
        self.stops = len(self.path.alphas[::STRIDE])

    def introduction(self) -> str:
        return (
            "Centre X and y to get Z and z, and minimise |z - Z w|² + α |w|². One SVD, Z = U S Vᵀ, serves every "
            "penalty α."
            + " First come four rows to work by hand, then a polynomial of degree 8 through 12 simulated strengths."
            * self.is_example
            + " The inputs of the path are standardised." * self.standardised
        )

    def tables(self) -> list[Sheet]:
        small = RidgeRegression(*BY_HAND, alpha=8, standardise=False) if self.is_example else self
        large = [self._fit("The polynomial")] if self.is_example else []
        return [*small._worked(), small._fit("The fit"), *large, self._path_sheet(), _digits_sheet()]

    def _worked(self) -> list[Sheet]:
        svd = centred_svd(self.data.X, self.data.y[:, None], standardise=self.standardised)
        fit, c = self.chosen, svd.c[:, 0]
        Z, f = (self.data.X - svd.mean) * svd.gain, fit.filter_factors[0]
        rows = [
            ("means of X", "mean", svd.mean),
            ("mean of y", "y_mean", svd.table.y_mean),
            ("Z: X, standardised" if self.standardised else "Z: X, centred", "", Z),
            ("z: y, centred", "", svd.table.Y),
            ("ZᵀZ", "", Z.T @ Z),
            ("Zᵀz", "", Z.T @ svd.table.Y),
            ("α", "alpha_", fit.alphas[0]),
        ]
        directions = list(zip(count(1), svd.s**2, svd.Vt, c, f, f * c / svd.s))
        header = ["k", "s²", "v", "c = Uᵀz", "f = s² / (s² + α)", "f c / s"]
        note = "The s (singular_values) squared are the eigenvalues of ZᵀZ. The f are the filter_factors."
        return [quantities("The problem", rows), Sheet("Direction by direction", header, directions, note)]

    def _fit(self, title: str) -> Sheet:
        rows = [
            ("w = Σ (f c / s) v" + ", in the units of X" * self.standardised, "coef_", self.chosen.coefs[0]),
            ("mean of y - w · means of X", "intercept_", self.chosen.intercepts[0]),
            ("Σ f", "degrees_of_freedom", self.chosen.degrees_of_freedom[0]),
            ("the mean of e², leaving one row out", "loo_mse", self.chosen.loo_mse[0]),
        ]
        note = f"{'For standardised X, w' if self.standardised else 'w'} solves (ZᵀZ + α I) w = Zᵀz"
        return quantities(title, rows, f"{note} at α = {shown(self.chosen.alphas)}.")

    def _path_sheet(self) -> Sheet:
        path, lengths = self.path, np.linalg.norm(self.effects, axis=1)
        rows = list(zip(path.alphas, path.degrees_of_freedom, path.loo_mse, lengths, strict=True))
        header = ["α (alphas)", "Σ f", "loo_mse", "|w|, per standard deviation"]
        note = f"For {self.data.target}. The leave-one-out error is least at α = {shown(path.best_alpha)} (best_alpha)."
        return Sheet("Along the path", header, rows[:: 3 * STRIDE], note)

    def sheet(self, stop: int) -> Sheet:
        path, k = self.path, stop * STRIDE
        rows = [
            ("f", "filter_factors", path.filter_factors[k]),
            ("Σ f", "degrees_of_freedom", path.degrees_of_freedom[k]),
            ("w, in the units of X", "coefs", path.coefs[k]),
            ("intercept", "intercepts", path.intercepts[k]),
            ("the mean of e²", "loo_mse", path.loo_mse[k]),
        ]
        return quantities(f"α = {shown(path.alphas[k])}", rows)

    def panels(self) -> dict[Panel, str]:
        curves: dict[Panel, str] = {}
        if self.is_example:
            plain = ridge_path(self.data.X, self.data.y, [0], standardise=self.standardised)
            curves[partial(self._curve, plain, "Least squares")] = "The fit follows the noise, and swings at the ends."
            curves[partial(self._curve, self.chosen, "Ridge")] = "The penalty calms the curve."
        return curves | {
            self._error: "The training error only grows with α. Leaving a row out is exact, but too hopeful if rows "
            "repeat a mix.",
            self._path: "The penalty shrinks the coefficients, though not each of them steadily.",
            self._filters: "A direction is halved where α = s², so the worst determined go first.",
            _digits: "Forming ZᵀZ squares the condition number, and so loses twice as many digits as the SVD or QR "
            "(Z = Q R).",
        }

    def backdrop(self) -> list[Panel]:
        return [self._points if self.is_example else self._path, self._filters]

    def draw(self, axes: Sequence[Axes], stop: int) -> None:
        k = stop * STRIDE
        curves = [(axes[1], self.path.filter_factors[k, self.picked])]
        if self.is_example:
            _fitted(axes[0], self.path, k)
        else:
            curves.append((axes[0], self.effects[k, :SHOWN_SERIES]))
        for panel, heights in curves:
            panel.axvline(self.path.alphas[k], color=BLACK, linewidth=1)
            panel.plot(np.full(len(heights), self.path.alphas[k]), heights, "o", color=BLACK)

    def _path(self, axes: Axes) -> None:
        series(axes, by_name(self.data.names, self.effects), self.path.alphas)
        _over_penalties(axes, "The coefficient path", f"{self.data.target} per standard deviation of the input")

    def _filters(self, axes: Axes) -> None:
        s, f = self.path.singular_values, self.path.filter_factors
        series(axes, {f"s{k + 1} = {shown(s[k])}": f[:, k] for k in self.picked}, self.path.alphas)
        _over_penalties(axes, "Filter factors", "f = s² / (s² + α)")

    def _error(self, axes: Axes) -> None:
        path, (X, y, _, target) = self.path, self.data
        training = [np.mean((X @ w + b - y) ** 2) for w, b in zip(path.coefs, path.intercepts, strict=True)]
        series(axes, {"a row left out": np.sqrt(path.loo_mse), "training rows": np.sqrt(training)}, path.alphas)
        axes.plot(path.best_alpha, np.sqrt(path.loo_mse.min()), label="chosen α", **RING)
        _over_penalties(axes, "The error", f"RMSE of {target}")
        if path.loo_mse.max() > 100 * path.loo_mse.min():
            logarithmic(axes)

    def _points(self, axes: Axes) -> None:
        axes.plot(FINE_RATIOS, true_strength(FINE_RATIOS), "--", color=GREY, label="the true law")
        axes.plot(RATIOS, self.data.y, "o", color=BLACK, zorder=3, label="simulated tests")
        limits = np.array([self.data.y.min(), self.data.y.max()]) + np.ptp(self.data.y) * np.array([-0.55, 0.4])
        axes.set(xlabel="water/cement ratio", ylabel=self.data.target, ylim=limits, title="The fitted curve")

    def _curve(self, fit: RidgePath, title: str, axes: Axes) -> None:
        self._points(axes)
        _fitted(axes, fit, 0)
        axes.set_title(f"{title}: α = {fit.alphas[0]:.2g}")


def _fitted(axes: Axes, path: RidgePath, k: int) -> None:
    axes.plot(FINE_RATIOS, powers(FINE_RATIOS) @ path.coefs[k] + path.intercepts[k], label="the fit", **look(0))


def _over_penalties(axes: Axes, title: str, label: str) -> None:
    axes.set(xlabel="penalty α", ylabel=wrapped(label, lines=3), title=title)
    logarithmic(axes, "x")


@cache
def digits_kept() -> dict[str, Array]:
    """Each route's median of correct digits at each of CONDITION_NUMBERS, on simulated problems with a known answer."""
    rng, errors = np.random.default_rng(0), np.ones((len(ROUTES), len(CONDITION_NUMBERS), MATRICES))
    for i, k in np.ndindex(errors.shape[1:]):
        U, V = np.linalg.qr(rng.normal(size=(40, 6))).Q, np.linalg.qr(rng.normal(size=(6, 6))).Q
        A, w = U * np.geomspace(1, 1 / CONDITION_NUMBERS[i], 6) @ V, rng.normal(size=6)
        for route, solve in enumerate(ROUTES.values()):
            with suppress(np.linalg.LinAlgError):  # singular in floating point: no digit is kept
                errors[route, i, k] = np.linalg.norm(solve(A, A @ w) - w) / np.linalg.norm(w)
    return dict(zip(ROUTES, np.log10(1 / np.median(errors, axis=2).clip(EPS, 1)), strict=True))


def _digits_sheet() -> Sheet:
    digits = digits_kept()
    rows = [
        [f"{kappa:.0e}", *(kept[k].round(1) for kept in digits.values())] for k, kappa in enumerate(CONDITION_NUMBERS)
    ]
    note = "Simulated problems of 40 rows and 6 columns that a known w fits exactly, solved at α = 0."
    return Sheet("Correct digits of w", ["condition number", *digits], rows[::2], note)


def _digits(axes: Axes) -> None:
    series(axes, digits_kept(), CONDITION_NUMBERS)
    axes.set(xlabel="condition number of Z", ylabel="correct digits of w", title="Digits kept, on simulated problems")
    logarithmic(axes, "x")
