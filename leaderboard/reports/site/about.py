"""What the page says of a dataset: its description, its sizes, its source and which picture it has."""

import math
from dataclasses import dataclass

from leaderboard.records import Examples
from leaderboard.stats.boards import Board
from leaderboard.suite_format import Task

# A dataset's name starts with one of these keys. Each has a picture, and a description for use outside a suite.
_KNOWN = frozendict(
    {
        "Shapes": (
            "shapes",
            "Tiny rendered videos in which a disc follows two of five paths, one after the other, among distractors. "
            "The class is the ordered pair of paths. It needs no download.",
        ),
        "UTKinect skeletons": ("skeleton", "Ten actions by ten people, as the positions of 20 body joints."),
        "UTD-MHAD skeleton": ("skeleton", "27 body movements by eight people, as the positions of 20 body joints."),
        "Auslan": ("glove", "95 signs of Australian Sign Language, recorded with a glove."),
        "PenDigits": ("pen", "Handwritten digits as pen paths of eight points."),
        "BIISC": ("descriptors", "Eight everyday actions by 20 people in front of a fixed camera."),
    }
)
_NOT_COMPLEX_UCF = "This is not Complex UCF, so its scores cannot be compared with those in the ReBoF paper."


@dataclass
class About:
    description: str
    warnings: list[str]
    facts: dict[str, str]
    picture: str
    """The name of a macro in pictures.html, if there is one for this dataset."""


def about(board: Board, task: Task | None) -> About:
    name, examples = board.first.dataset, board.examples
    picture, description = next((known for start, known in _KNOWN.items() if name.startswith(start)), ("", ""))
    warnings = [_NOT_COMPLEX_UCF] * ("stand-in" in name)
    warnings += ["It was built from other sources than the pinned ones."] * bool(task and task.differences)
    facts = {
        "Dataset": name,
        "Size": _sizes(examples) if examples else "",
        "Source": examples.credit if examples else "",
        "Download": task.needs[:1].upper() + task.needs[1:] if task else "",
        "Fingerprint": board.first.fingerprint[:12],
    }
    description = " ".join(task.description.split()) if task else description
    picture = picture or (_join_picture(examples) if examples else "")
    return About(description, warnings, {key: text for key, text in facts.items() if text}, picture)


def _join_picture(examples: Examples) -> str:
    if not examples.class_parts or len(examples.class_parts[0]) != 2:
        return ""
    last = examples.commands[-1] if examples.commands else []
    variant = last[last.index("--variant") + 1] if "--variant" in last[:-1] else "pairs"
    return {"pairs": "pairs", "buried": "buried", "apart": "apart", "gap": "apart"}.get(variant, "")


def _sizes(examples: Examples) -> str:
    folds = examples.folds.values()
    groups = {group for fold in folds for own in fold.groups for group in own}
    parts = [
        f"{len(examples.classes):,} classes",
        f"{'up to ' * (len(folds) > 1)}{examples.training_examples:,} training examples{' a fold' * (len(folds) > 1)}"
        * bool(examples.training_examples),
        f"{sum(len(fold.id) for fold in folds):,} test examples from {len(groups):,} independent groups"
        + f" in {len(folds)} folds" * (len(folds) > 1),
        f"{math.prod(examples.step_shape):,} values a step" * bool(examples.step_shape),
    ]
    return ", ".join(filter(None, parts))
