"""One short file for each source. A builder lists clips, labels and groups, and the pipeline does the rest."""
