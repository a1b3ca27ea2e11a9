"""Named curves from the textbooks, as candidates beside those of the search."""
