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
#define __ldcs(pointer) (*(pointer))

template <typename To, typename From>
To same_bits(From from) {
  To to = 0;
  memcpy(&to, &from, sizeof to < sizeof from ? sizeof to : sizeof from);
  return to;
}

inline double __longlong_as_double(long long bits) { return same_bits<double>(bits); }
inline float __int_as_float(int bits) { return same_bits<float>(bits); }
inline void __syncwarp() { emulated_exchange(0); }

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

inline double from_float16(unsigned bits) {
  return same_bits<float>(bits >> 15 << 31 | (bits & 0x7fff) << 13) * 0x1p112;
}

// mma.m16n8k16 on float16, with the PTX manual's fragments. It keeps as little as any card does:
// four products at a time are cut to 24 bits of the largest term, and so is their sum.
inline void mma(float (&d)[4], const unsigned* own_a, const unsigned* own_b) {
  const unsigned* own[] = {own_a, own_a + 2, own_b};
  uint16_t held[3][32][4];  // each lane's elements 0 to 3 of A, 4 to 7 of A, and 0 to 3 of B
  for (int k = 0; k < 3; ++k) {
    memcpy(held[k], emulated_exchange(own[k][0] | (uint64_t)own[k][1] << 32), sizeof held[k]);
  }
  const auto a = [&](int row, int k) {
    return from_float16(held[k / 8][row % 8 * 4 + k % 8 / 2][row / 8 * 2 + k % 2]);
  };
  const auto b = [&](int k, int column) {
    return from_float16(held[2][column * 4 + k % 8 / 2][k / 8 * 2 + k % 2]);
  };
  const auto cut = [](double x, double largest) {
    const double unit = largest < 1 << 24 ? 1 : ldexp(1, ilogb(largest) - 23);  // codes are whole
    return (long long)(x / unit) * unit;
  };
  for (int i = 0, lane = threadIdx.x % 32; i < 4; ++i) {
    const int row = lane / 4 + i / 2 * 8, column = lane % 4 * 2 + i % 2;
    for (int first = 0; first < 16; first += 4) {
      double terms[5] = {d[i]}, largest = 0, sum = 0;
      for (int k = 0; k < 4; ++k) terms[k + 1] = a(row, first + k) * b(first + k, column);
      for (double term : terms) largest = fabs(term) > largest ? fabs(term) : largest;
      for (double term : terms) sum += cut(term, largest);
      d[i] = cut(sum, fabs(sum));
    }
  }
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
