"""The CPU back end: vectorised Numba on a thread pool."""
