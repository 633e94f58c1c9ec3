"""A pytest plugin for compute-sanitizer, which cannot see overruns inside a pool's blocks."""

import cupy

cupy.cuda.set_allocator(None)
