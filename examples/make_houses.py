"""Write houses.csv. The houses are generated: no row describes a real sale."""

import csv
from pathlib import Path

import numpy as np

ROWS = 400
PREMIUMS = {"centre": 60_000, "harbour": 35_000, "hills": 15_000, "suburb": 0}


def houses(rng):
    area = rng.lognormal(np.log(110), 0.3, ROWS).round()
    bedrooms = np.clip((area / 38 + rng.normal(0, 0.7, ROWS)).round(), 1, 6)
    age = rng.integers(0, 80, ROWS)
    district = rng.choice(list(PREMIUMS), ROWS, p=[0.2, 0.2, 0.25, 0.35])
    odds = np.exp(0.025 * (area - 110) - 0.01 * age + 1.5 * (district == "suburb"))
    garden = rng.random(ROWS) < odds / (1 + odds)
    days = np.sort(rng.integers(0, 3 * 365, ROWS))
    price = 70_000 + 1_900 * area + 4_000 * bedrooms - 600 * age + 12_000 * garden + 25 * days
    price += [PREMIUMS[name] for name in district] + rng.normal(0, 20_000, ROWS)
    columns = {
        "id": [f"H{number:03}" for number in range(1, ROWS + 1)],
        "sold": np.datetime64("2022-01-01") + days,
        "district": district,
        "area": area.astype(int),
        "bedrooms": bedrooms.astype(int),
        "age": np.where(rng.random(ROWS) < 0.02, "", age.astype(str)),
        "garden": np.where(garden, "yes", "no"),
        "price": price.round(-2).astype(int),
    }
    return [list(columns), *zip(*columns.values(), strict=True)]


if __name__ == "__main__":
    with Path(__file__).with_name("houses.csv").open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(houses(np.random.default_rng(0)))
