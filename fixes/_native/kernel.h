// What the CPU kernels share: threads, and the choice of instructions. Nothing here calls into the C++
// runtime, since the one that torch has loaded may be older than the compiler's.
#pragma once

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <new>

#define EXPORT extern "C" __attribute__((visibility("default")))

// Adding this to a double below 2^51 rounds it to an integer, which lands in the low bits of the sum.
constexpr double kRounder = 6755399441055744.0;  // 1.5 * 2^52

inline uint64_t to_bits(double value) {
  uint64_t bits;
  std::memcpy(&bits, &value, sizeof bits);
  return bits;
}

inline double from_bits(uint64_t bits) {
  double value;
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

inline int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }

// Uninitialised memory. `data` is null if there was none.
template <class T>
struct Buffer {
  explicit Buffer(int64_t size) : data(static_cast<T*>(std::malloc(sizeof(T) * (size + 1)))) {}
  Buffer(const Buffer&) = delete;
  ~Buffer() { std::free(data); }
  T& operator[](int64_t i) const { return data[i]; }
  T* const data;
};

#if defined(__x86_64__)
static const bool kUseAvx2 = [] {
  __builtin_cpu_init();
  const char* limit = std::getenv("ATEN_CPU_CAPABILITY");
  const bool allowed = !limit || std::strcmp(limit, "default") != 0;
  return allowed && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
}();

template <class Work>
__attribute__((target("avx2,fma"), flatten)) void with_avx2(const Work& work) {
  work();
}
#endif

// Runs `work`, and all that it calls, as compiled for the widest instructions that this CPU has.
template <class Work>
void vectorised(const Work& work) {
#if defined(__x86_64__)
  if (kUseAvx2) return with_avx2(work);
#endif
  work();
}

// Tasks that the caller and its helpers take in turn. The helpers are started for one job and then end.
// A pool, whether ours or OpenMP's, would hang the child of a fork.
class Job {
 public:
  using Task = void (*)(const void* context, int64_t index);

  static void run(int64_t tasks, int64_t helpers, Task task, const void* context) {
    void* memory = std::malloc(sizeof(Job));
    if (!memory) {
      for (int64_t i = 0; i < tasks; ++i) task(context, i);
      return;
    }
    Job* job = new (memory) Job(tasks, task, context);
    for (int64_t i = 0; i < helpers && job->next_ < tasks; ++i) job->start_helper();
    job->work();
    // Only tasks in progress are waited for. A helper that gets a core too late finds none, and leaves.
    while (job->finished_ < tasks) sched_yield();
    job->leave();
  }

 private:
  Job(int64_t tasks, Task task, const void* context) : tasks_(tasks), task_(task), context_(context) {}

  void start_helper() {
    const auto help = [](void* job) -> void* {
      static_cast<Job*>(job)->work();
      static_cast<Job*>(job)->leave();
      return nullptr;
    };
    ++users_;
    pthread_t thread;
    if (pthread_create(&thread, nullptr, help, this) == 0) {
      pthread_detach(thread);
    } else {
      --users_;
    }
  }

  void work() {
    for (int64_t i; (i = next_++) < tasks_; ++finished_) task_(context_, i);
  }

  void leave() {
    if (--users_ == 0) std::free(this);
  }

  const int64_t tasks_;
  const Task task_;
  const void* const context_;
  std::atomic<int64_t> next_{0}, finished_{0}, users_{1};
};

// How many of `threads` pay for their start, for work that takes about as long as reading `elements` floats.
inline int64_t worthwhile(int64_t threads, int64_t elements) {
  return std::max<int64_t>(1, std::min(threads, elements >> 18));
}

// Calls body(begin, end) for each piece of [0, size), on at most `threads` threads, the caller's among them.
template <class Body>
void parallel_for(int64_t size, int64_t piece, int64_t threads, const Body& body) {
  const auto task = [&](int64_t i) { body(i * piece, std::min(size, (i + 1) * piece)); };
  const int64_t tasks = ceil_div(size, piece), helpers = std::min(threads, tasks) - 1;
  if (helpers <= 0) {
    for (int64_t i = 0; i < tasks; ++i) task(i);
    return;
  }
  const auto call = [](const void* context, int64_t i) { (*static_cast<decltype(&task)>(context))(i); };
  Job::run(tasks, helpers, call, &task);
}
