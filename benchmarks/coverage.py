"""How often 95% prediction intervals hold new rows: `python -m benchmarks.coverage`."""

import numpy as np

import lineal

_NEW_ROWS = 6000

# Each gives the noise of rows whose mean is between 1 and 10.
NOISES = {
    "equal": lambda rng, mean: rng.normal(0, 1, len(mean)),
    "growing": lambda rng, mean: rng.normal(0, 0.2 * mean),
    "shrinking": lambda rng, mean: rng.normal(0, 0.2 * (11 - mean)),
    "exponential": lambda rng, mean: rng.normal(0, 0.1 * np.exp(0.4 * mean)),
    "skewed": lambda rng, mean: mean * (rng.gamma(4, 0.25, len(mean)) - 1),
    "heavy-tailed": lambda rng, mean: rng.standard_t(3, len(mean)),
}


def table(rng, noise, n):
    """Two columns that matter and four that do not."""
    X = rng.uniform(size=(6, n))
    mean = 1 + 7 * X[0] + 2 * X[1]
    return {f"x{at}": x for at, x in enumerate(X)} | {"y": mean + NOISES[noise](rng, mean)}


def coverage(noise, penalty, n, repeats, method="auto"):
    """The share of new rows held: overall, then in each third of the predictions."""
    shares = []
    for seed in range(repeats):
        rng = np.random.default_rng(seed)
        model = lineal.fit(table(rng, noise, n), "y", penalty=penalty)
        new = table(rng, noise, _NEW_ROWS)
        found = model.predict(new, interval=0.95, interval_method=method)
        fitted, low, high = (np.asarray(found[key]) for key in ("prediction", "low", "high"))
        held = ((low <= new["y"]) & (new["y"] <= high))[fitted.argsort()]
        shares.append([held.mean(), *held.reshape(3, -1).mean(axis=1)])
    return np.mean(shares, axis=0)


def main():
    print("| Noise | Rows | Classical | Default | Default, lasso |\n|---|---|---|---|---|")
    for noise in NOISES:
        for n, repeats in ((100, 100), (2000, 20)):
            ways = ("none", "classical"), ("none", "auto"), ("lasso", "auto")
            found = (100 * coverage(noise, penalty, n, repeats, method) for penalty, method in ways)
            cells = ("{:.1f} ({:.0f}, {:.0f}, {:.0f})".format(*shares) for shares in found)
            print(f"| {noise} | {n:,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
