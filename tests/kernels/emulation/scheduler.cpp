// Runs a CUDA grid on the host: blocks one after another, and a fiber for each thread.
//
// Each warp runs as far as it can before the next one starts, and the order of blocks, warps and
// lanes can be reversed. So a missing barrier gives wrong values, and a divergent one an error.

#include <setjmp.h>
#include <ucontext.h>

#include <cstdint>

namespace {

constexpr int WARP = 32, MOST_THREADS = 1024, STACK_BYTES = 1 << 18;
enum State { READY, AT_BARRIER, AT_EXCHANGE, DONE };
enum Outcome { FINISHED, DIVERGENT_BARRIER, DIVERGENT_WARP };

struct Fiber {
  jmp_buf start, paused;
  State state;
  bool exists, is_running;
  uint64_t offered;
  alignas(16) char stack[STACK_BYTES];
};

Fiber fibers[MOST_THREADS];
jmp_buf scheduler;
uint64_t exchanged[WARP];
int thread, block, block_threads;
void (*kernel)(void**);
void** parameters;

void pause_at(State state) {
  fibers[thread].state = state;
  if (!_setjmp(fibers[thread].paused)) _longjmp(scheduler, 1);
}

void run_thread() {
  _setjmp(fibers[thread].start);
  kernel(parameters);
  fibers[thread].is_running = false;
  fibers[thread].state = DONE;
  _longjmp(scheduler, 1);
}

// ucontext only makes the stack: its switches are system calls, and jumps are not.
void resume() {
  Fiber& fiber = fibers[thread];
  if (_setjmp(scheduler)) return;
  if (fiber.is_running) _longjmp(fiber.paused, 1);
  fiber.is_running = true;
  if (fiber.exists) _longjmp(fiber.start, 1);
  fiber.exists = true;
  static ucontext_t context;
  getcontext(&context);
  context.uc_stack.ss_sp = fiber.stack;
  context.uc_stack.ss_size = STACK_BYTES;
  makecontext(&context, run_thread, 0);
  setcontext(&context);
}

int count(State state, int first, int end) {
  int found = 0;
  for (int t = first; t < end; ++t) found += fibers[t].state == state;
  return found;
}

int nth(int index, int total, bool backwards) { return backwards ? total - 1 - index : index; }

Outcome run_warp(int first, bool backwards) {
  while (true) {
    for (int lane = 0; lane < WARP; ++lane) {
      thread = first + nth(lane, WARP, backwards);
      resume();
    }
    const int waiting = count(AT_EXCHANGE, first, first + WARP);
    if (waiting != WARP) return waiting ? DIVERGENT_WARP : FINISHED;
    for (int lane = 0; lane < WARP; ++lane) exchanged[lane] = fibers[first + lane].offered;
  }
}

Outcome run_block(bool backwards) {
  const int warps = block_threads / WARP;
  for (int t = 0; t < block_threads; ++t) fibers[t].is_running = false;
  while (true) {
    for (int warp = 0; warp < warps; ++warp) {
      if (Outcome outcome = run_warp(nth(warp, warps, backwards) * WARP, backwards)) return outcome;
    }
    const int waiting = count(AT_BARRIER, 0, block_threads);
    if (waiting != block_threads) return waiting ? DIVERGENT_BARRIER : FINISHED;
  }
}

}  // namespace

extern "C" {

int emulated_thread() { return thread; }
int emulated_block() { return block; }
int emulated_block_threads() { return block_threads; }
void emulated_barrier() { pause_at(AT_BARRIER); }

// What each lane of this warp offered.
const uint64_t* emulated_exchange(uint64_t offered) {
  fibers[thread].offered = offered;
  pause_at(AT_EXCHANGE);
  return exchanged;
}

// As for cuLaunchKernel, `pointers` leads to each parameter's bytes.
int run_grid(void (*entry)(void**), void** pointers, int blocks, int threads, int backwards) {
  kernel = entry, parameters = pointers, block_threads = threads;
  for (int index = 0; index < blocks; ++index) {
    block = nth(index, blocks, backwards);
    if (Outcome outcome = run_block(backwards)) return outcome;
  }
  return FINISHED;
}
}
