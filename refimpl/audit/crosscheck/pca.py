"""Principal components, as far as they are determined: up to sign, and up to a rotation where variances tie."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from refimpl.audit.crosscheck.audit import Audit
from refimpl.audit.crosscheck.diagnosis import Variation
from refimpl.audit.crosscheck.problem import Problem, Row, named, their_inputs
from refimpl.audit.crosscheck.ridge import standard_table
from refimpl.audit.crosscheck.tolerance import Options
from refimpl.estimators.pca import PCA
from refimpl.numerics.checks import Array

BLUR = 1e-3  # variances count as tied where arithmetic could turn their components by this angle

SUMS = Variation(
    "not-divided", "the variances are sums of squares, not divided by n - 1, as in statsmodels", {"as": np.multiply}
)
SCORES = [
    [Variation("", "", {"by_component": True})],
    [Variation("unit-scores", "each component's scores are scaled to length 1, as in statsmodels", {"length": 1})],
]
CONVENTIONS = [
    [Variation("n-or-n-1", "variances are divided by n, not by n - 1", {"ddof": 0}), SUMS],
    [
        Variation("standardised", "the columns are scaled to standard deviation 1 (by n - 1)", {"spread": 1}),
        Variation("standardised", "the columns are scaled to standard deviation 1 (by n)", {"spread": 0}),
    ],
    [Variation("column-major", "the components are the columns of the matrix, not its rows", {"columns": True})],
    [Variation("per-cent", "the shares are in per cent", {"whole": 100})],
]
MISTAKES = [
    Variation("not-centred", "the columns' means are not subtracted", {"centred": False}),
    Variation("smallest-first", "the smallest variance comes first, as an eigensolver returns them", {"order": -1}),
    Variation(
        "singular-values", "these are the singular values s, not s^2 / (n - 1)", {"as": lambda v, n: (v * n) ** 0.5}
    ),
    Variation("scores-not-centred", "the scores are taken from X as it is, without its means subtracted", {"raw": 1}),
    Variation("not-squared", "these are standard deviations, not variances", {"as": lambda v, n: v**0.5}),
    Variation("not-squared", "the singular values are not squared", {"as": lambda v, n: (v / n) ** 0.5}),
]


@dataclass(eq=False)
class Components(Problem):
    """Principal component analysis of the three simulated columns of data.txt.

    Subtract each column's mean. The components are the unit eigenvectors of the covariance matrix, which is divided by
    n - 1, and the variances are its eigenvalues, the largest first. Either sign of a component is right.

    Print variance and component, one row for each; the leading ones will do. Optional: share, of the total variance,
    and scores.
    From Python, a function is called as components, variances = f(X), with one component a row.
    """

    subject = "Principal component analysis"
    X: Any = None

    def __post_init__(self) -> None:
        self.X = their_inputs(standard_table()[0] if self.X is None else self.X)
        self.fits: dict[Any, tuple[Array, Array]] = {}

    def check(self, audit: Audit) -> None:
        whole, p = audit.trace.whole, self.X.shape[1]
        theirs = {
            "variances": whole(
                ("variance", "variances", "explained_variance", "eigenvalue", "eigenvalues", "eigenvals", "latent")
            ),
            "shares": whole(("share", "shares", "ratio", "explained_variance_ratio", "explained")),
            "components": whole(("component", "components", "v", "eigenvector", "eigenvecs", "loadings", "coeff")),
            "scores": whole(("scores", "score", "factors")),
        }
        if not any(theirs.values()):
            raise audit.trace.missing("'variance' or 'component'")
        counts = {
            name: len(v.value) / {"components": p, "scores": len(self.X)}.get(name, 1)
            for name, v in theirs.items()
            if v
        }
        for name, count in counts.items():
            if count % 1 or count > p:
                raise ValueError(f"the field {name!r} holds {count:g} of them, but the data have {p} columns")

        def reference(options: Options) -> Row:
            variances, order = self._fit(options)[0], options.get("order", 1)
            shown = options.get("as", lambda v, n: v)(variances, len(self.X) - options.get("ddof", 1))[::order]
            found = {"variances": shown, "shares": options.get("whole", 1) * shown / shown.sum()}
            found = {name: values[: int(counts.get(name, 0))] for name, values in found.items()}
            if S := theirs["scores"]:
                found["scores"] = self._scores(S.value, theirs["components"], options)
            return found | ({"components": self._nearest(V.value, options)} if (V := theirs["components"]) else {})

        def condition(options: Options, part: str) -> Any:
            """A component's sign and rotation are taken from theirs, and so is some of its rounding."""
            if part not in ("components", "scores") or not (V := theirs[part]):
                return 0.0
            spaces, variances = self._spaces(options), self._fit(options)[0]
            gaps = [variances[a[-1]] - variances[b[0]] for a, b in pairwise(spaces)]
            tied = len(spaces) < p
            return (
                variances[0] / min(gaps, default=np.inf) * np.abs(V.value).max()
                + tied * 2 * p * V.error.max() / options["noise"]
            )

        audit.results(
            "decomposition", theirs, reference, CONVENTIONS + (SCORES if theirs["scores"] else []), MISTAKES, condition
        )

    def _scores(self, theirs: Array, components: Any, options: Options) -> Array:
        """Along their components, or else along those that their scores imply."""
        n, X = len(self.X), self._scaled(options.get("spread"))
        S, Z = theirs.reshape(-1, n).T if options.get("by_component") else theirs.reshape(n, -1), X - X.mean(axis=0)
        V = self._nearest(np.linalg.lstsq(Z, np.nan_to_num(S))[0].T.ravel(), options | {"columns": False})
        if components and len(components.value) >= V.size:
            V = self._nearest(components.value, options)
            V = (V.T if options.get("columns") else V)[: S.shape[1]]
        ours = (X if options.get("raw") or not options.get("centred", True) else Z) @ V.T
        ours /= np.linalg.norm(ours, axis=0) if options.get("length") else 1
        return ours.T if options.get("by_component") else ours

    def _scaled(self, ddof: int | None) -> Array:
        return self.X if ddof is None else self.X / np.where(np.ptp(self.X, axis=0), self.X.std(axis=0, ddof=ddof), 1)

    def _fit(self, options: Options) -> tuple[Array, Array]:
        """One variance for each column, and the components. The rows X and -X together have their mean at 0."""
        if (key := (options.get("centred", True), options.get("spread"))) not in self.fits:
            X = self._scaled(key[1])
            pca = PCA().fit(X if key[0] else np.vstack([X, -X]))
            squares = np.pad(pca.singular_values_**2, (0, X.shape[1] - pca.n_components_))
            self.fits[key] = squares / (1 if key[0] else 2), pca.components_
        squares, components = self.fits[key]
        return squares / (len(self.X) - options.get("ddof", 1)), components

    def _spaces(self, options: Options) -> list[Any]:
        """The components' numbers, in groups that tie."""
        variances = self._fit(options)[0]
        distinct = -np.diff(variances) * BLUR > options["noise"] * variances[0]
        return np.split(np.arange(len(variances)), np.flatnonzero(distinct) + 1)

    def _nearest(self, theirs: Array, options: Options) -> Array:
        """The right components that lie closest to theirs: each is projected on what is left of its space."""
        p, ours, spaces = self.X.shape[1], self._fit(options)[1], self._spaces(options)
        V = np.nan_to_num(theirs.reshape(p, -1).T if options.get("columns") else theirs.reshape(-1, p))
        nearest = np.zeros(V.shape)
        for k, (v, number) in enumerate(zip(V, np.arange(p)[:: options.get("order", 1)], strict=False)):
            space = next(space for space in spaces if number in space)
            before = ours[: space[0]]  # the last space is all that the others leave
            inside = v - before @ v @ before if space is spaces[-1] else ours[space] @ v @ ours[space]
            inside -= nearest @ inside @ nearest
            length = np.linalg.norm(inside)
            nearest[k] = inside / length if length > 1e-6 else ours[min(number, len(ours) - 1)]
        return nearest.T if options.get("columns") else nearest

    def reference(self) -> list[Row]:
        (variances, components), Z = self._fit({}), self.X - self.X.mean(axis=0)
        rows = [
            {"variance": variance, "share": variance / variances.sum(), "component": v, "scores": Z @ v}
            for variance, v in zip(variances, components, strict=False)
        ]
        return [{"mean": self.X.mean(axis=0), "covariance": Z.T @ Z / (len(Z) - 1)}, *rows]

    def call(self, function: Callable[..., Any]) -> list[Row]:
        return [named(function(self.X.copy()), ["components", "variances", "scores"])]

    def inputs(self) -> dict[str, Array]:
        return {"data": self.X}
