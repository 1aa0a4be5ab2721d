"""How sharp and how repeatable a suite's overall ranking is.

python -m perf.ranking [RESULTS]

Without a results folder, it reads the published rows.
"""

import sys
from itertools import combinations
from statistics import fmean, median

from scipy.stats import spearmanr

from leaderboard.collect import load_boards, load_standings


def score_of_seed(entrant, seed):
    return fmean(dict(zip(row.seeds, row.percentages(), strict=True))[seed] for row in entrant.rows.values())


def main(results=None):
    standings = load_standings(results, load_boards(results, published=results is None))[0]
    intervals = [
        (first - second).estimate().interval for first, second in combinations(standings.accuracies.values(), 2)
    ]
    seeds = set.intersection(*(set(row.seeds) for each in standings.ranked for row in each.rows.values()))
    scores = [[score_of_seed(each, seed) for each in standings.ranked] for seed in seeds]
    print(f"{len(standings.ranked)} methods on the {standings.title}")
    print(f"Median half-width of a paired difference: {median((high - low) / 2 for low, high in intervals):.2f} points")
    print(f"Mean rank correlation of two seeds: {fmean(spearmanr(*pair)[0] for pair in combinations(scores, 2)):.3f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
