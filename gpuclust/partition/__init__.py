"""Flat clusterings: finding and judging a label for each row."""
