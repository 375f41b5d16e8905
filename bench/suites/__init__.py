"""A suite is a function `(lab, selection)` that yields checks."""
