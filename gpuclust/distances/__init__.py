"""gpuclust's own `pdist`, `pdist2` and `squareform`, which follow MATLAB, and their tiling.

The stand-in for SciPy's functions is `gpuclust.distance`, without the s.
"""
