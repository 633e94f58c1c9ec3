// The parts of CUDA C++ that the kernels use, on top of scheduler.cpp.

#include <cmath>
#include <cstdint>
#include <cstring>
#include <utility>

extern "C" {
int emulated_thread();
int emulated_block();
int emulated_block_threads();
void emulated_barrier();
const uint64_t* emulated_exchange(uint64_t offered);
}

struct Index {
  unsigned x;
};

#define threadIdx (Index{(unsigned)emulated_thread()})
#define blockIdx (Index{(unsigned)emulated_block()})
#define blockDim (Index{(unsigned)emulated_block_threads()})
#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __shared__ static
#define __syncthreads emulated_barrier
#define __popcll __builtin_popcountll
#define __ffs __builtin_ffs
#define __ldg(pointer) (*(pointer))
#define __ldcs(pointer) (*(pointer))

template <typename To, typename From>
To same_bits(From from) {
  To to = 0;
  memcpy(&to, &from, sizeof to < sizeof from ? sizeof to : sizeof from);
  return to;
}

inline double __longlong_as_double(long long bits) { return same_bits<double>(bits); }

template <typename Value>
Value __shfl_sync(unsigned, Value value, int lane) {
  return same_bits<Value>(emulated_exchange(same_bits<uint64_t>(value))[lane & 31]);
}

inline unsigned __ballot_sync(unsigned, bool vote) {
  const uint64_t* votes = emulated_exchange(vote);
  unsigned mask = 0;
  for (int lane = 0; lane < 32; ++lane) mask |= votes[lane] << lane;
  return mask;
}

template <typename... Parameters, size_t... places>
void call(void (*kernel)(Parameters...), void** pointers, std::index_sequence<places...>) {
  kernel(*static_cast<Parameters*>(pointers[places])...);
}

template <typename... Parameters>
void call(void (*kernel)(Parameters...), void** pointers) {
  call(kernel, pointers, std::index_sequence_for<Parameters...>());
}

#define ENTRY(kernel) \
  extern "C" void enter_##kernel(void** pointers) { call(kernel, pointers); }
