"""Flat clusterings: judging a label for each row."""
