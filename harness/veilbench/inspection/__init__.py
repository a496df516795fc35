"""Checks of a dataset before training, for leaks, copies and mismatched scales. True labels are read only to warn."""
