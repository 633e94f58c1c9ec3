"""The GPU back end. Numba and NVRTC compile its kernels, and CuPy holds its arrays and launches."""
