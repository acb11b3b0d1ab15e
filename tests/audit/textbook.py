"""Whole solvers as a student might write them, with no code of ours. `how` picks a sound variant or plants a bug."""

from types import SimpleNamespace

import numpy as np
from scipy.optimize import nnls


def jacobian(fun, x, how):
    r, columns, y = fun(x), [], x.copy()
    for j, unit in enumerate(np.eye(len(x))):
        h = {"wide": 1e-4, "central": 1e-5, "central/h": 1e-5}.get(how, 1e-7) * (abs(x[j]) + (how != "h=0"))
        y = (y if how == "not put back" else x) + h * unit
        if how == "complex":
            columns.append(fun(x + 1e-20j * unit).imag * 1e20)
        elif how.startswith("central"):
            columns.append((fun(y) - fun(x - h * unit)) / (h if how == "central/h" else 2 * h))
        else:
            columns.append((fun(y) - r) / (h or 1))
    return np.transpose(columns)


def lm(fun, x0, how="", nielsen=False, diagonal=False, mu=1e-2):
    x = x0 if how == "in place" else x0.copy()
    r, nu, J = fun(x), 2, jacobian(fun, x, how)
    cost = r @ r
    for _ in range(300):
        H, g = J.T @ J, J.T @ r
        D = np.diag(H) + 1e-300 if diagonal else np.ones(len(x))
        damping = {"everywhere": mu * D, "undamped": 0, "negative": -mu * np.diag(D)}.get(how, mu * np.diag(D))
        d = np.linalg.lstsq(H + damping, {"sign": g, "double": -2 * g}.get(how, -g))[0]
        if np.linalg.norm(d) < (0.5 if how == "loose" else 1e-9) * (1 + np.linalg.norm(x)):
            break
        trial = fun(x + d)
        rho = (cost - trial @ trial) / (d @ (mu * D * d - g)) / {"rho/2": 2, "rho*2": 0.5}.get(how, 1)
        if trial @ trial < cost or how == "uphill" or (how == "nan" and np.isnan(trial).any()):
            if how == "nan" and np.isnan(trial).any():
                return x + d
            x += d
            r, cost = r if how == "stale r" else trial, cost if how == "stale cost" else trial @ trial
            J = J if how == "stale J" else jacobian(fun, x, how)
            mu *= max(1 / 3, 1 - (2 * rho - 1) ** 3) if nielsen else {"never falls": 1, "reversed": 4}.get(how, 0.25)
            nu = nu if how == "nu" else 2
        elif how == "gives up":
            break
        else:
            r = trial if how == "trial's r" else r
            J = jacobian(fun, x, how) if how == "J again" else J
            mu, nu = mu * (nu if nielsen else {"never rises": 1, "reversed": 0.25}.get(how, 7)), 2 * nu
    return SimpleNamespace(x=x, success=True)


def gauss_newton(fun, x0, how=""):
    x, J = x0.copy(), jacobian(fun, x0, "")
    for _ in range(300):
        r = fun(x)
        d = np.linalg.lstsq(J, -r)[0] if how != "steepest" else -J.T @ r
        while how != "plain" and not np.sum(fun(x + d) ** 2) <= r @ r:
            d /= 2
        if not np.linalg.norm(d) > 1e-9:
            break
        x, J = x + d, jacobian(fun, x + d, "")
    return x


def qp(B, g, A, c, equalities):
    """By non-negative least squares on the dual, in which an equality is two inequalities (Lawson and Hanson)."""
    m, inverse = len(c), np.linalg.inv(np.linalg.cholesky(B))
    if not m:
        return -np.linalg.solve(B, g), c
    A, c = np.vstack([A, -A[:equalities]]), np.append(c, -c[:equalities])
    E = np.vstack([inverse @ A.T, A @ np.linalg.solve(B, g) - c])
    u = nnls(E, np.eye(len(E))[-1])[0]
    u = u / (1 - E[-1] @ u)
    return np.linalg.solve(B, u @ A - g), u[:m] - np.pad(u[m:], (0, m - equalities))


def sqp(fun, x0, jac, bounds=None, constraints=(), how=""):
    n, e = len(x0), sum(c["type"] == "eq" for c in constraints)
    low, high = np.nan_to_num(np.array(bounds or [(None, None)] * n, dtype=float).T, nan=np.inf) * 1
    low = np.where(np.isinf(low) | (low > 1e300), -1e9, low)
    high = np.minimum(high, 1e9)

    def at(x):
        return fun(x), np.array([c["fun"](x) for c in constraints])

    def slopes(x):
        if how in ("differences", "wide"):
            J = jacobian(lambda x: np.append(*at(x)), x, how)
            return J[0], J[1:]
        return jac(x), np.reshape([c["jac"](x) for c in constraints], (-1, n))

    def violation(c):
        return np.abs(c) if how.endswith("abs merit") else np.abs(np.append(c[:e], np.minimum(c[e:], 0)))

    x, B, weight, old = x0.copy(), np.eye(n) * (3 if how == "3 I" else 1), 0, np.zeros(len(constraints))
    (f, c), (g, A) = at(x), slopes(x)
    for k in range(200):
        shift, near = x * (how != "not shifted"), np.abs(np.append(low, high)) < 1e9
        rows = np.vstack([A, np.vstack([np.eye(n), -np.eye(n)])[near]])
        d, multipliers = qp(B, g, rows, np.append(c, np.append(shift - low, high - shift)[near]), e)
        multipliers = multipliers[: len(c)]
        if not np.linalg.norm(d) > 1e-7 or (how == "stops on g" and np.linalg.norm(g) < 1e-8):
            break
        if how.startswith("weights"):  # Powell's, one for each constraint
            weight = np.maximum(np.abs(multipliers), (weight + np.abs(multipliers)) / 2)
        else:
            weight = 1 if how == "small penalty" else max(weight, 1.5 * np.abs(multipliers).max(initial=0))
        penalty = np.sum(weight * violation(c))
        for alpha in 0.6 ** np.arange(40):
            f_new, c_new = at(x + alpha * d)
            slope = (g @ d - penalty) * (-1e4 if how == "armijo sign" else 1)
            if f_new + np.sum(weight * violation(c_new)) <= f + penalty + 1e-4 * alpha * slope or how == "full":
                break
        g_new, A_new = slopes(x + alpha * d)
        used = {"blended": old + alpha * (multipliers - old), "y sign": -multipliers}.get(how, multipliers)
        s = d if how == "s=d" else alpha * d
        y = g_new - used @ A_new - g + (old if how == "two multipliers" else used) @ A
        B = B * (y @ y) / (s @ y) if how == "rescaled" and k == 0 and s @ y > 0 else B
        if s @ y < 0.2 * s @ B @ s:
            theta = 0.8 * s @ B @ s / (s @ B @ s - s @ y)
            y = (1 - theta) * y + theta * B @ s if how == "theta" else theta * y + (1 - theta) * B @ s
        if how == "dfp":
            left = np.eye(n) - np.outer(y, s) / (s @ y)
            B = left @ B @ left.T + np.outer(y, y) / (s @ y)
        elif how != "frozen":
            B = B + np.outer(y, y) / (s @ y) + np.outer(B @ s, B @ s) / (s @ B @ s) * (1 if how == "plus" else -1)
        B = B if np.isfinite(B).all() and np.linalg.eigvalsh(B)[0] > 1e-10 else np.eye(n)
        x, f, c, g, A, old = x + alpha * d, f_new, c_new, g_new, A_new, used
    return SimpleNamespace(x=x, success=how == "always succeeds" or violation(c).sum() < 1e-6)


def ga(fun, bounds, seed, how="", crossover="uniform", size=30):
    rng = np.random.default_rng({"unseeded": None, "fixed seed": 1}.get(how, seed))
    low, high = np.transpose(bounds)
    n, width = len(low), high - low
    X = low + width * rng.random((size, n)) / (2 if how == "half the box" else 1)
    costs = np.array([fun(x) for x in X])
    for _ in range(70):
        rivals = rng.integers(size, size=(2, size, 1 if how in ("blind", "survival") else 3))
        best = (-costs if how.startswith("reversed") else costs)[rivals].argmin(axis=2)
        picked = np.take_along_axis(rivals, best[..., None], 2)[..., 0]
        if how == "roulette":
            fitness = costs.max() - costs + 1e-12
            picked = rng.choice(size, (2, size), p=fitness / fitness.sum())
        a, b = X[picked[0]], X[picked[1]]
        b = a if how == "one parent" else b
        share = {
            "uniform": rng.random((size, n)) < 0.5,
            "one-point": np.arange(n) < rng.integers(1, n, (size, 1)),
            "arithmetic": rng.random((size, 1)),
            "blx": rng.uniform(-0.5, 1.5, (size, n)),
        }[crossover]
        noise = 0.08 * width * rng.normal(size=(size, n)) * (rng.random((size, n)) < 0.15)
        noise[:, -1] *= how != "last gene"
        children = np.where(share == 1, a, b + share * (a - b)) + {"no mutation": 0, "upwards": abs(noise)}.get(
            how, noise
        )
        children = children if how == "unbounded" else children.clip(low, high)
        both, values = np.vstack([children, X]), np.append([fun(x) for x in children], costs)
        kept = values.argsort()[:size] if how.endswith("survival") else np.arange(size)
        kept[0] = (
            kept[0]
            if how.endswith(("no elite", "survival"))
            else size + (costs.argmax() if how == "worst kept" else costs.argmin())
        )
        X, costs = both[kept], values[kept]
    return X[costs.argmax() if how == "returns the worst" else costs.argmin()]


def ensemble(fun, bounds, seed, crossover):
    """Simplex crossover (SPX) of n + 1 parents, or genes drawn independently as in the cross-entropy method."""
    rng, (low, high), m = np.random.default_rng(seed), np.transpose(bounds), len(bounds) + 1
    X = rng.uniform(low, high, (6 * m, m - 1))
    costs = np.array([fun(x) for x in X])
    for _ in range(150):
        family = rng.choice(len(X), m, replace=False)
        centre, spread = X[family].mean(axis=0), X[family] - X[family].mean(axis=0)
        if crossover == "simplex":
            children = centre + np.sqrt(m + 1) * rng.dirichlet(np.ones(m), 4 * m) @ spread
        else:
            children = rng.normal(centre, 1.2 * spread.std(axis=0), (4 * m, m - 1))
        values = np.array([fun(x) for x in children.clip(low, high)])
        kept = values.argsort()[:m]
        X[family], costs[family] = children[kept].clip(low, high), values[kept]
    return X[costs.argmin()]
