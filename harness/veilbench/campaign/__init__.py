"""Reading and checking a campaign file. The result is its cells: one for each method on each task."""
