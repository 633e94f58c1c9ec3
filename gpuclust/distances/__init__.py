"""The public distance functions."""
