// Merges one row of values into each query's sorted list: by value, then by name.
//
// A block takes a query. Each of its warps scans a share of the row and keeps its own list in
// registers, an entry to a lane. Few values beat a list's last, so the scan runs at the speed of
// memory. The order is total, so the result does not depend on how the row is shared out.

typedef long long int64;

constexpr int WARP = 32, MOST_THREADS = 512;
constexpr unsigned ALL_LANES = 0xffffffffu;
constexpr int IN_FLIGHT = 8;  // loads that a lane starts before it uses the first
constexpr int NOBODY = -1, LAST_NAME = 0x7fffffff;

// As Lists in formulas/lists.py. `length` is at most WARP.
struct Lists {
  int* slot;
  double* bound;
  const int64 *group, *name;
  int length;
};

template <typename Value>
struct Entry {
  Value value;
  int name, slot;

  __device__ static Entry unused() {
    return {(Value)__longlong_as_double(0x7ff0000000000000LL), LAST_NAME, NOBODY};
  }

  __device__ bool precedes(const Entry& other) const {
    return value < other.value || (value == other.value && name < other.name);
  }

  __device__ Entry of_lane(int lane) const {
    return {__shfl_sync(ALL_LANES, value, lane), __shfl_sync(ALL_LANES, name, lane),
            __shfl_sync(ALL_LANES, slot, lane)};
  }
};

// Every lane of a warp calls these together.
template <typename Value>
struct WarpList {
  Entry<Value> own, last;
  int lane, length;

  __device__ void offer(const Entry<Value> offered) {
    unsigned hits = __ballot_sync(ALL_LANES, offered.precedes(last));
    while (hits) {
      const Entry<Value> entering = offered.of_lane(__ffs(hits) - 1);
      const Entry<Value> before = own.of_lane(lane ? lane - 1 : 0);
      if (entering.precedes(own)) own = lane && entering.precedes(before) ? before : entering;
      const Entry<Value> new_last = own.of_lane(length - 1);
      if (new_last.precedes(last)) last = new_last;
      hits &= (hits - 1) & __ballot_sync(ALL_LANES, offered.precedes(last));
    }
  }
};

template <typename Value, typename Row>
__device__ __forceinline__ void select_row(const Row row, int query, const int64* targets,
                                           int count, const Lists lists) {
  __shared__ Entry<Value> kept[MOST_THREADS];
  const int thread = threadIdx.x, threads = blockDim.x, lane = thread % WARP;
  const int64 place = (int64)query * lists.length + lane;
  const int group = lists.group[query];

  // Every warp starts from the last entry so far, and the first warp holds the entries themselves.
  Entry<Value> held = Entry<Value>::unused();
  if (lane < lists.length && lists.slot[place] != NOBODY) {
    held = {(Value)lists.bound[place], (int)lists.name[lists.slot[place]], lists.slot[place]};
  }
  WarpList<Value> list = {thread < WARP ? held : Entry<Value>::unused(),
                          held.of_lane(lists.length - 1), lane, lists.length};

  for (int first = thread / WARP * WARP * IN_FLIGHT; first < count; first += threads * IN_FLIGHT) {
    // Bit u marks a value worth a second look. Reading those again spares the scan's registers.
    unsigned marks = 0;
    if (count - first >= WARP * IN_FLIGHT) {
      const Row own = row.from(first + lane);
#pragma unroll
      for (int u = 0; u < IN_FLIGHT; ++u) marks |= (own(u * WARP) <= list.last.value) << u;
    } else {
      marks = (1 << (count - first - lane + WARP - 1) / WARP) - 1;
    }
    if (!__ballot_sync(ALL_LANES, marks)) continue;
#pragma unroll 1
    for (int u = 0; u < IN_FLIGHT; ++u) {
      const int j = first + u * WARP + lane;
      Entry<Value> offered = Entry<Value>::unused();
      if (marks >> u & 1 && (int)lists.group[targets[j]] != group) {
        offered = {row(j), (int)lists.name[targets[j]], (int)targets[j]};
      }
      list.offer(offered);
    }
  }

  kept[thread] = lane < lists.length ? list.own : Entry<Value>::unused();
  __syncthreads();  // and every warp has read the list that is overwritten below
  if (thread >= WARP) return;
  for (int other = WARP + lane; other < threads; other += WARP) list.offer(kept[other]);
  if (lane < lists.length) {
    lists.slot[place] = list.own.slot;
    lists.bound[place] = list.own.value;
  }
}

// Most values are read once, so they stream past the cache, which keeps the targets' terms.
struct ExactRow {
  const double* values;

  __device__ ExactRow from(int j) const { return {values + j}; }

  __device__ double operator()(int j) const { return __ldcs(values + j); }
};

// coarse_key of formulas/coarse.py, in float32.
struct CoarseRow {
  const float *dots, *scales, *terms, *divisors;
  float scale, term, divisor;

  __device__ CoarseRow from(int j) const {
    return {dots + j, scales + j, terms + j, divisors + j, scale, term, divisor};
  }

  __device__ float operator()(int j) const {
    const float key = fmaf(__ldcs(dots + j) * scale, -__ldg(scales + j), term + __ldg(terms + j));
    return key / (divisor + __ldg(divisors + j));
  }
};

extern "C" __global__ void __launch_bounds__(MOST_THREADS, 2)
    select_exact(int64 first_block, const double* values, int64 pitch, const int64* queries,
                 const int64* targets, int64 count, int* slot, double* bound, const int64* group,
                 const int64* name, int64 length) {
  const int64 i = first_block + blockIdx.x;
  select_row<double>(ExactRow{values + i * pitch}, queries[i], targets, count,
                     {slot, bound, group, name, (int)length});
}

// Both kinds of terms are rows of scales, terms and divisors, `terms_pitch` apart.
extern "C" __global__ void __launch_bounds__(MOST_THREADS, 2)
    select_coarse(int64 first_block, const float* dots, int64 pitch, const int64* queries,
                  const int64* targets, int64 count, int* slot, double* bound, const int64* group,
                  const int64* name, int64 length, const float* query_terms,
                  const float* target_terms, int64 terms_pitch) {
  const int64 i = first_block + blockIdx.x;
  const CoarseRow row = {dots + i * pitch,
                         target_terms,
                         target_terms + terms_pitch,
                         target_terms + 2 * terms_pitch,
                         query_terms[i],
                         query_terms[i + terms_pitch],
                         query_terms[i + 2 * terms_pitch]};
  select_row<float>(row, queries[i], targets, count, {slot, bound, group, name, (int)length});
}
