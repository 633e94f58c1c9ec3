// The tuned distance tiles. Their formulas repeat those of pairs/formulas.py, bit for bit.
//
// A block of 8 warps fills 64 x 128 distances, 8 x 4 to a thread. The lanes of a warp hold
// neighbouring columns, so its stores coalesce and its reads of a left row are broadcasts.

typedef long long int64;

constexpr int WARP = 32, THREADS = 256;
constexpr int DOWN = 8, ACROSS = 4;
constexpr int TILE_ROWS = THREADS / WARP * DOWN, TILE_COLUMNS = WARP * ACROSS;
constexpr int SIDES = TILE_ROWS + TILE_COLUMNS;
// The bytes of each row that are staged at a time: 25 KB in all, so that two blocks fit a T4.
constexpr int STAGED_BYTES = 128;

// As Patch in backend/patches.py.
struct Patch {
  int64 top, bottom, first, end, condensed;
};

struct Squares {
  typedef double Word;
  typedef double Total;
  static constexpr bool COUNTS_ROWS = false;
  bool takes_root;
  double unit, factor;

  __device__ static Total step(Total total, Word x, Word y) { return fma(x - y, x - y, total); }

  __device__ double finish(Total total, int) const {
    return takes_root ? sqrt(total) * unit : (total * unit) * (unit * factor);
  }
};

// A centre's coordinate is a row's and an offset, as in clusters/centres.py. It gives the square.
struct Centres {
  typedef double2 Word;
  typedef double Total;
  static constexpr bool COUNTS_ROWS = false;

  __device__ static Total step(Total total, Word a, Word b) {
    const double difference = (a.x - b.x) + (a.y - b.y);
    return fma(difference, difference, total);
  }

  __device__ double finish(Total total, int) const { return total; }
};

// Counting bits is the slowest step, so only matches are counted: mismatches follow from them and
// from the bits set in each row.
struct Bits {
  typedef unsigned long long Word;
  typedef int Total;
  static constexpr bool COUNTS_ROWS = true;
  double per_mismatch, per_match, constant;

  __device__ static Total step(Total total, Word x, Word y) { return total + __popcll(x & y); }

  __device__ double finish(Total matches, int ones) const {
    const double mismatches = ones - 2 * matches;
    const double total = fma(mismatches, per_mismatch, fma((double)matches, per_match, constant));
    return total > 0.0 ? mismatches / total : 0.0;
  }
};

// CuPy compiles with -ftz=true, under which a plain cast flushes subnormal results to zero.
__device__ inline float narrowed(double wide) {
#ifdef __CUDA_ARCH__
  float narrow;
  asm("cvt.rn.f32.f64 %0, %1;" : "=f"(narrow) : "d"(wide));
  return narrow;
#else
  return (float)wide;
#endif
}

// As row_start in backend/patches.py.
__device__ inline int64 row_start(const Patch& patch, int64 i) {
  const int64 above = i - patch.top, span = patch.end - patch.first;
  return above * span - (patch.condensed ? above * (above + 1) >> 1 : 0) - patch.first;
}

template <typename Pair>
__device__ __forceinline__ void fill_tile(int64 tile, const typename Pair::Word* left,
                                          const typename Pair::Word* right, int64 width,
                                          const Patch patch, void* out, bool is_float32,
                                          const Pair pair) {
  typedef typename Pair::Word Word;
  constexpr int DEPTH = STAGED_BYTES / sizeof(Word);
  // Left rows, then right rows. The odd pitch spreads one row's coordinates over the banks.
  __shared__ Word staged[DEPTH][SIDES + 1];
  __shared__ int ones[SIDES];

  // Blocks that run together go down the patch, and so share their right rows in the L2 cache.
  const int64 tiles_down = (patch.bottom - patch.top + TILE_ROWS - 1) / TILE_ROWS;
  const int64 top = patch.top + tile % tiles_down * TILE_ROWS;
  const int64 first = patch.first + tile / tiles_down * TILE_COLUMNS;
  if (patch.condensed && first + TILE_COLUMNS - 1 <= top) return;
  const int thread = threadIdx.x, lane = thread % WARP, own_top = thread / WARP * DOWN;

  typename Pair::Total totals[DOWN][ACROSS] = {};
  int own_ones = 0;
  for (int64 done = 0; done < width; done += DEPTH) {
    const int depth = width - done < DEPTH ? width - done : DEPTH;
    if (const int k = thread % DEPTH; k < depth) {
#pragma unroll 4
      for (int side = thread / DEPTH; side < SIDES; side += THREADS / DEPTH) {
        const bool is_left = side < TILE_ROWS;
        const int64 row = is_left ? top + side : first + side - TILE_ROWS;
        const bool exists = row < (is_left ? patch.bottom : patch.end);
        staged[k][side] = exists ? (is_left ? left : right)[row * width + done + k] : Word{};
      }
    }
    __syncthreads();
#pragma unroll 1  // unrolled, it runs out of registers
    for (int k = 0; k < depth; ++k) {
      Word y[ACROSS];
#pragma unroll
      for (int c = 0; c < ACROSS; ++c) y[c] = staged[k][TILE_ROWS + c * WARP + lane];
#pragma unroll
      for (int r = 0; r < DOWN; ++r) {
        const Word x = staged[k][own_top + r];
#pragma unroll
        for (int c = 0; c < ACROSS; ++c) totals[r][c] = Pair::step(totals[r][c], x, y[c]);
      }
    }
    if constexpr (Pair::COUNTS_ROWS) {
      if (thread < SIDES) {
        for (int k = 0; k < depth; ++k) own_ones += __popcll(staged[k][thread]);
        ones[thread] = own_ones;
      }
    }
    __syncthreads();
  }

#pragma unroll
  for (int r = 0; r < DOWN; ++r) {
    const int64 i = top + own_top + r, start = row_start(patch, i);
#pragma unroll
    for (int c = 0; c < ACROSS; ++c) {
      const int column = c * WARP + lane;
      const int64 j = first + column;
      if (i >= patch.bottom || j >= patch.end || (patch.condensed && j <= i)) continue;
      const int both = Pair::COUNTS_ROWS ? ones[own_top + r] + ones[TILE_ROWS + column] : 0;
      const double distance = pair.finish(totals[r][c], both);
      if (is_float32) {
        static_cast<float*>(out)[start + j] = narrowed(distance);
      } else {
        static_cast<double*>(out)[start + j] = distance;
      }
    }
  }
}

extern "C" __global__ void __launch_bounds__(THREADS, 2)
    squares_tile(int64 first_block, const double* left, const double* right, int64 width,
                 int64 top, int64 bottom, int64 first, int64 end, int64 condensed, void* out,
                 int64 itemsize, int64 takes_root, double unit, double factor) {
  fill_tile(first_block + blockIdx.x, left, right, width, {top, bottom, first, end, condensed},
            out, itemsize == 4, Squares{takes_root != 0, unit, factor});
}

extern "C" __global__ void __launch_bounds__(THREADS, 2)
    bits_tile(int64 first_block, const Bits::Word* left, const Bits::Word* right, int64 width,
              int64 top, int64 bottom, int64 first, int64 end, int64 condensed, void* out,
              int64 itemsize, double per_mismatch, double per_match, double constant) {
  fill_tile(first_block + blockIdx.x, left, right, width, {top, bottom, first, end, condensed},
            out, itemsize == 4, Bits{per_mismatch, per_match, constant});
}

// Only sweeps use it, on whole rectangles of float64. So it needs fewer registers.
extern "C" __global__ void __launch_bounds__(THREADS, 2)
    centres_tile(int64 first_block, const double2* left, const double2* right, int64 width,
                 int64 top, int64 bottom, int64 first, int64 end, int64, void* out, int64) {
  fill_tile(first_block + blockIdx.x, left, right, width, {top, bottom, first, end, false}, out,
            false, Centres{});
}
