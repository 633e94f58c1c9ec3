"""Standardising a table, and the dissimilarities of its rows or of its columns."""
