"""Made-up experiments whose true accuracy is known. `python -m tests.references.simulation` prints the figures.

An answer is right if the method's skill, plus the ease of the example's groups and clips, plus the seed's luck, beats
unit noise. The statistics under test are the real ones: `Ranking` for one table and `Standings` for a suite.
"""

from copy import copy
from itertools import permutations
from types import SimpleNamespace

import numpy as np
from scipy.special import ndtr

from leaderboard.records import Examples, FoldExamples
from leaderboard.stats.boards import Board
from leaderboard.stats.comparability import BoardKey
from leaderboard.stats.intervals import Bootstrap
from leaderboard.stats.ranking import Ranking
from leaderboard.stats.standings import Standings
from leaderboard.suite_format import Suite, Task

GROUP_SPREAD, CLIP_SPREAD, SEED_SPREAD, METHOD_SPREAD = 0.7, 0.7, 0.1, 0.3
VARIANCE = 1 + GROUP_SPREAD**2 + CLIP_SPREAD**2 + SEED_SPREAD**2 + METHOD_SPREAD**2


def single_clips(groups, size):
    return np.arange(groups * size)[:, None], np.arange(groups * size) // size


def joined_clips(classes=10, size=32, groups=7, actions=None):
    chosen = permutations(range(actions or classes), 2)
    pairs = [[size * a + index, size * b + index] for a, b in chosen for index in range(size)]
    return np.array(pairs), np.array(
        [groups * c + groups * index // size for c in range(classes) for index in range(size)]
    )


# The clips of each example, and the group of each clip.
DESIGNS = {
    "2,880 joins of 320 clips in 70 groups": joined_clips(),
    "160 clips of 20 subjects": single_clips(20, 8),
    "100 clips of 5 subjects": single_clips(5, 20),
    "900 independent clips": single_clips(900, 1),
}
# The designs of the tasks of each source. Every source numbers its groups from 0, so their names collide.
UCF_TASKS = [joined_clips(), joined_clips(actions=7), joined_clips(actions=7)]
SUITES = {
    "Six tasks of the sizes of `core`": [
        UCF_TASKS,
        [single_clips(8, 108)],
        [single_clips(5, 304)],
        [single_clips(3498, 1)],
    ],
    "Three tasks that share 320 clips": [UCF_TASKS],
    "Two tasks of 8 and 5 subjects": [[single_clips(8, 108)], [single_clips(5, 304)]],
}


def true_accuracy(skill):
    return 100 * ndtr(skill / np.sqrt(VARIANCE))


def draw_hits(random, tasks, skills, seeds=3, seed_spreads=None):
    """Return the (seeds, examples) hits of each method on each of the tasks of one source."""
    group_of = tasks[0][1]

    def by_group(spread):
        return random.normal(0, spread, group_of.max() + 1)[group_of]

    shared, hits = by_group(GROUP_SPREAD) + random.normal(0, CLIP_SPREAD, len(group_of)), [[] for _ in tasks]
    for index, skill in enumerate(skills):
        spread = SEED_SPREAD if seed_spreads is None else seed_spreads[index]
        skill = skill * np.sqrt(1 + (spread**2 - SEED_SPREAD**2) / VARIANCE)  # The true accuracy stays the same.
        of_clips, luck = shared + by_group(METHOD_SPREAD), random.normal(0, spread, (seeds, 1))
        for own, (clips, _) in zip(hits, tasks, strict=True):
            ease = of_clips[clips].sum(1) / np.sqrt(clips.shape[1])
            own.append((skill + ease + luck > random.normal(size=(seeds, len(clips)))).astype(np.int8))
    return hits


class MadeUpRow:
    """As much of a row as the statistics read. Every true class is 1, so a row's hits are its predictions."""

    own_code = entry = status = shown_as = ""

    def __init__(self, method, hits):
        self.first, self.hits = SimpleNamespace(method=str(method)), hits
        self.accuracy, self.seeds = 100 * hits.mean(), dict.fromkeys(range(len(hits)))


def empty_ranking(design):
    clips, group_of = design
    fold = FoldExamples([], [1] * len(clips), [], group_of[clips].tolist())
    examples = Examples(fingerprint="", origin="", classes=["wrong", "right"], class_parts=None, folds={"all": fold})
    return Ranking([], examples)


def make_board(empty, hits):
    """Fill a copy of an empty ranking, which saves numbering its groups and parsing records for every table."""
    ranking = copy(empty)
    ranking.rows = sorted((MadeUpRow(*pair) for pair in enumerate(hits)), key=lambda row: -row.accuracy)
    ranking.predicted = lambda row: row.hits
    return Board(BoardKey("", "standard", 1, ""), ranking.rows, ranking.examples, ranking)


def covers(accuracy, truth):
    low, high = accuracy.estimate().interval
    return low <= truth <= high


def coverage(design, trials, skills=(1.3, 1.1)):
    """How often the intervals of one accuracy and of a difference hold the truth, and the same for mean ± t std/√n."""
    (clips, group_of), random, covered = DESIGNS[design], np.random.default_rng(0), np.zeros(3)
    bootstrap, seeds_only = Bootstrap(group_of[clips].tolist()), Bootstrap([[0]] * len(clips))
    truths = true_accuracy(np.array(skills))
    for _ in range(trials):
        [hits] = draw_hits(random, [DESIGNS[design]], skills)
        first, second = map(bootstrap.accuracy, hits)
        covered += [
            covers(first, truths[0]),
            covers(first - second, truths[0] - truths[1]),
            covers(seeds_only.accuracy(hits[0]), truths[0]),
        ]
    return 100 * covered / trials


def false_groups(design, trials, unevenness=0.0, methods=27):
    """How often a table of equal methods declares one of them worse than another, in percent.

    `unevenness` is the standard deviation, over methods, of the logarithm of their seed noise.
    """
    random, empty, wrong = np.random.default_rng(0), empty_ranking(DESIGNS[design]), 0
    for _ in range(trials):
        spreads = SEED_SPREAD * random.lognormal(0, unevenness, methods)
        [hits] = draw_hits(random, [DESIGNS[design]], [1.2] * methods, seed_spreads=spreads)
        wrong += max(make_board(empty, hits).ranking.tie_groups.values()) > 1
    return 100 * wrong / trials


def draw_suites(name, trials, skills):
    """Yield the boards of each made-up suite, by (source, task)."""
    random = np.random.default_rng(0)
    empty = [[empty_ranking(design) for design in tasks] for tasks in SUITES[name]]
    for _ in range(trials):
        yield {
            (source, task): make_board(empty[source][task], hits)
            for source, tasks in enumerate(SUITES[name])
            for task, hits in enumerate(draw_hits(random, tasks, skills))
        }


def standings_of(boards, knows_sources=True):
    tasks = [Task(name=str(key), source=str(key[0] if knows_sources else key)) for key in boards]
    suite = Suite(name="made-up", version=1, protocol="standard", tasks=tasks)
    return Standings(suite, tasks, {str(key): board for key, board in boards.items()})


def suite_coverage(name, trials, skills=(1.3, 1.1)):
    """As `coverage`, for overall scores. The third figure is for one score, if tasks are taken to be independent."""
    truths, covered = true_accuracy(np.array(skills)), np.zeros(3)
    for boards in draw_suites(name, trials, skills):
        right, naive = (
            {entrant.method: accuracy for entrant, accuracy in standings_of(boards, knows).accuracies.items()}
            for knows in (True, False)
        )
        covered += [
            covers(right["0"], truths[0]),
            covers(right["0"] - right["1"], truths[0] - truths[1]),
            covers(naive["0"], truths[0]),
        ]
    return 100 * covered / trials


def false_verdicts(name, trials, methods=27):
    """With equal methods: how often the overall table has two groups, and one method's verdict holds a win or loss."""
    wrong = np.zeros(2)
    for standings in map(standings_of, draw_suites(name, trials, [1.2] * methods)):
        [judged] = [entrant for entrant in standings.ranked if entrant.method == "0"]
        gaps = standings.differences(judged).values()
        wrong += [max(standings.tie_groups.values()) > 1, any(gap.is_real for gap in gaps)]
    return 100 * wrong / trials


if __name__ == "__main__":
    print("| Test set | One accuracy | A difference | From seeds alone | False groups | With uneven seed noise |")
    for name in DESIGNS:
        figures = *coverage(name, 4000), false_groups(name, 2000), false_groups(name, 2000, unevenness=0.7)
        print(f"| {name} |", *(f"{figure:.1f} |" for figure in figures), flush=True)
    print("| Suite | One score | A difference | As if tasks shared nothing | False groups | False verdicts |")
    for name in SUITES:
        figures = *suite_coverage(name, 2000), *false_verdicts(name, 1000)
        print(f"| {name} |", *(f"{figure:.1f} |" for figure in figures), flush=True)
