"""Prepared rows, and the formulas for distances between two of them."""
