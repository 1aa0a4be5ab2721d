"""For a paper: a paragraph that states the protocol, and BibTeX for what was used."""

import re
from collections.abc import Sequence
from importlib.resources import files

from leaderboard.summary import Board
from leaderboard.tables import latex


def protocol_paragraph(board: Board) -> str:
    rows = board.scored or board.rows
    first, seeds = rows[0].first, sorted({len(row.seeds) for row in rows})
    recipes: dict[str, list[str]] = {}
    for row in rows:
        recipes.setdefault(_training(row.first.protocol_settings), []).append(row.method)
    sentences = [
        f"Methods were evaluated with poolbench {first.versions.get('poolbench', '')} on {first.dataset} "
        f"(fingerprint {first.fingerprint[:12]}) under its {first.protocol} protocol, on the same features and splits."
    ]
    sentences += [text if len(recipes) == 1 else f"For {', '.join(names)}: {text}" for text, names in recipes.items()]
    trials = first.protocol_settings.get("tune")
    sentences.append(
        f"Each method had {trials} tuning trials on validation groups."
        if trials
        else "No setting was tuned by poolbench."
    )
    count = f"{seeds[0]} to {seeds[-1]} seeds" if seeds[1:] else f"{seeds[0]} seed{'s' * (seeds[0] != 1)}"
    folds = f", with {first.fold_count} folds pooled within each seed" if first.fold_count > 1 else ""
    precisions = " or ".join(sorted({row.first.precision for row in rows}))
    sentences.append(f"Accuracy is the mean ± sample standard deviation over {count}{folds}, in {precisions}.")
    if board.ranking and board.ranking.has_intervals:
        sentences.append(
            f"The 95% intervals are from a bootstrap over seeds and the {board.ranking.bootstrap.group_count:,} source "
            "groups of the test examples. Comparisons are paired, and corrected by Holm's method."
        )
    return " ".join(sentences)


def _training(settings: dict) -> str:
    if settings["classifier"] == "svm":
        return "Encoders were fitted on training videos only, and classified by a linear SVM with C = 100."
    if settings["classifier"] == "network":
        return (
            "Encoders were fitted on training videos only, and classified by a network of 20 tanh units that was "
            "stopped on a sixth of the training groups."
        )
    if not settings["epochs"]:
        length = "until it stopped improving on a held-out sixth of the training groups, which also chose the epoch"
    else:
        length = f"for {settings['epochs']} epoch{'s' * (settings['epochs'] != 1)}"
        length += ", or until 99.9% training accuracy" * settings["until_fitted"]
    smoothing = f", label smoothing {settings['label_smoothing']:g}" if settings["label_smoothing"] else ""
    return (
        f"Each method fed a classifier of 512 ReLU units with dropout 0.5, trained with Adam (learning rate "
        f"{settings['lr']:g}{' before tuning' * bool(settings['tune'])}, batch {settings['batch_size']}{smoothing}) "
        f"{length}.{' Inputs were centred and scaled by training statistics.' * settings['standardise']}"
    )


def bibliography(boards: Sequence[Board]) -> str:
    """Our entries by their keywords, which name methods and data, then the `citation` of each other method."""
    used, cited = set[str](), {}
    for board in boards:
        used |= {board.first.extractor.partition(":")[0].partition(".")[0], board.first.collection.lower()}
        used |= (
            {command[1] for command in board.examples.commands if command[0] == "build"} if board.examples else set()
        )
        for row in board.rows:
            used |= {part.partition(":")[0] for part in row.method.split(" over ")}
            cited[row.name] = row.first.citation
    entries = []
    for entry in files("leaderboard").joinpath("references.bib").read_text("utf-8").strip().split("\n\n"):
        if covers := used.intersection(re.findall(r"keywords = \{(.*)\}", entry)[0].split(", ")):
            entries.append(entry)
            cited = {name: text for name, text in cited.items() if name not in covers}
    for name, text in sorted(cited.items()):
        key = re.sub(r"[^A-Za-z0-9]+", "-", name)
        entries += [f"@misc{{method-{len(entries)}-{key},\n  note = {{{_balanced(latex(text))}}}\n}}"] if text else []
    return "\n\n".join(entries) + "\n"


def _balanced(text: str) -> str:
    """BibTeX counts a brace even after a backslash."""
    return re.sub(r"\\([{}])", lambda match: r"\textbraceleft{}" if match[1] == "{" else r"\textbraceright{}", text)
