"""Exact nearest-neighbour searches: many queries on any device, or one at a time on the host."""
