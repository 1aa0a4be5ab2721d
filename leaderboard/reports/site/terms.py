"""The definitions that the page gives beside each table."""

from leaderboard.reports.markup import Table

_OF_COLUMNS = frozendict(
    {
        "Overall": "The mean of the method's test accuracies on the tasks.",
        "95% interval": "Where the true value probably lies, allowing for other test data and other seeds.",
        "Group": "Group 1 is the best method and all that it is not shown to beat. Group 2 is the same among the rest.",
        "Mean rank": "The mean of the method's ranks on the tasks.",
        "Accuracy (%)": "The mean and standard deviation over seeds. A seed is one repeat of the whole training.",
        "Pair (%)": "How often the two actions are right, in either order.",
        "Order (%)": "How often their order is right as well. A method that is blind to order gets 50.",
        "p (Holm)": "The p-value of the difference, corrected for several comparisons. Under 0.05 counts as real.",
        "Fit (× mean)": "The time to train, as a multiple of average pooling's on the same machine.",
        "Setup": "The machine and the precision, as the caption numbers them.",
    }
)
_OF_CELLS = frozendict(
    {
        "verified": "A maintainer ran every seed again from the code, and got the same score.",
        "self-reported": "The score matches the stored predictions, but nobody has run the code again.",
        "=auto": "The size is chosen so that the model has about as many parameters as a GRU of 128 units.",
    }
)


def terms_in(table: Table) -> dict[str, str]:
    cells = {cell for row in table.rows for cell in row}
    return {title: _OF_COLUMNS[title] for title in table.header if title in _OF_COLUMNS} | {
        word: text for word, text in _OF_CELLS.items() if any(word in cell for cell in cells)
    }
