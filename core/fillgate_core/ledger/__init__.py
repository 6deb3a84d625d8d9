"""Folds entries, in time order, into positions and running totals."""
