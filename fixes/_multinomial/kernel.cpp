// The sampler of portable.py, for the CPU. It keeps the running sum only at the ends of blocks: a draw
// searches those, then scans one block.
#include "../_native/kernel.h"

namespace {

enum Status { kOk, kNoMemory, kNoDistribution };  // As in cpp.py.

constexpr int64_t kPiece = 1 << 14, kBatch = 16;

int bit_length(uint64_t value) { return 64 - __builtin_clzll(value); }

int exponent_of(double value) {
  int exponent = int(to_bits(value) >> 52) - 1022;
  if (exponent == -1022) std::frexp(value, &exponent);  // It is subnormal.
  return exponent;
}

double power_of_two(int exponent) { return from_bits(uint64_t(exponent + 1023) << 52); }

// Multiplies by 2^exponent, and rounds to the nearest integer.
struct Quantiser {
  explicit Quantiser(int exponent)
      : first(power_of_two(std::min(exponent, 1023))), second(power_of_two(std::max(exponent - 1023, 0))) {}

  double scale(float weight) const { return weight * first; }
  double scale(double weight) const { return weight * first * second; }

  // AVX2 cannot convert a double to 64 bits, so two additions round out its high half and its low half.
  template <class T>
  uint64_t sum(const T* weights, int64_t size) const {
    constexpr double kHighRounder = 19342813113834066795298816.0;  // 2^84
    uint64_t highs = 0, lows = 0;
#pragma GCC unroll 4
    for (int64_t i = 0; i < size; ++i) {
      const double value = scale(weights[i]), high = value + kHighRounder;
      highs += to_bits(high);
      lows += to_bits(value - (high - (kHighRounder + kRounder)));
    }
    return (highs << 32) + lows - size * to_bits(kRounder);
  }

  // The same sum in half the instructions, unless a weight holds about a thousandth of its row or more.
  template <class T>
  uint64_t sum_of_small(const T* weights, int64_t size) const {
    constexpr double kLimit = 4503599627370496.0;  // 2^52
    uint64_t total = 0, seen = 0;
#pragma GCC unroll 4
    for (int64_t i = 0; i < size; ++i) {
      const uint64_t bits = to_bits(scale(weights[i]) + kLimit);
      total += bits;
      seen |= bits;
    }
    return seen < to_bits(2 * kLimit) ? total - size * to_bits(kLimit) : sum(weights, size);
  }

  const double first, second;
};

// The sum of one piece to within 2^-14 of itself, or NaN if a weight is negative.
template <class T>
double rough_sum(const T* weights, int64_t size) {
  constexpr int kLanes = 128 / sizeof(T);
  double total = 0;
  T lowest = 0;
  int64_t i = 0;
  if (size >= kLanes) {
    vectorised([&] {
      T sums[kLanes] = {}, lows[kLanes] = {};
      for (int64_t at = 0; at + kLanes <= size; at += kLanes) {
#pragma omp simd
        for (int lane = 0; lane < kLanes; ++lane) {
          const T weight = weights[at + lane];
          sums[lane] += weight;
          lows[lane] = weight < lows[lane] ? weight : lows[lane];
        }
      }
      for (int lane = 0; lane < kLanes; ++lane) total += sums[lane], lowest = std::min(lowest, lows[lane]);
    });
    i = size - size % kLanes;
  }
  for (; i < size; ++i) total += weights[i], lowest = std::min(lowest, weights[i]);
  return lowest < 0 ? NAN : total;
}

// Draws from one row after another, with the working space for one.
template <class T>
class Sampler {
 public:
  Sampler(int64_t size, int64_t draws, int64_t threads)
      : size_(size),
        draws_(draws),
        threads_(threads),
        // Long blocks are quicker to sum, and short ones to scan.
        block_(int64_t(1) << std::min(std::max(bit_length(size / draws + 1) - 4, 4), 10)),
        blocks_(ceil_div(size, block_)),
        edges_(blocks_ + 1),
        rough_sums_(ceil_div(size, kPiece)) {}

  // Replaces each uniform in `out`, which comes as its multiple of 2^-53, by the index that it picks.
  Status invert(const T* weights, int64_t* out) {
    if (!edges_.data || !rough_sums_.data) return kNoMemory;
    int exponent;
    if (!guess_exponent(weights, &exponent) && !find_exponent(weights, &exponent)) return kNoDistribution;
    const Quantiser quantise(exponent);
    fill_edges(weights, quantise);
    parallel_for(draws_, 1024, worthwhile(threads_, draws_ * 256), [&](int64_t begin, int64_t end) {
      vectorised([&] {
        for (int64_t i = begin; i < end; i += kBatch) {
          draw(weights, quantise, out + i, std::min(kBatch, end - i));
        }
      });
    });
    return kOk;
  }

 private:
  int coarse_bits() const { return 62 - bit_length(size_); }

  // The scale, exactly as portable.py defines it. False if the weights are no distribution.
  bool find_exponent(const T* weights, int* exponent) const {
    T largest = 0;
    for (int64_t i = 0; i < size_; ++i) {
      if (!(weights[i] >= 0 && weights[i] < INFINITY)) return false;
      largest = std::max(largest, weights[i]);
    }
    if (largest == 0) return false;
    const int coarse = coarse_bits() - exponent_of(largest);
    const uint64_t bound = Quantiser(coarse).sum(weights, size_) + size_;
    *exponent = coarse + 63 - bit_length(bound + bound / 2);
    return true;
  }

  // The same scale from one quick pass, if every bound that the rough sum allows would give it.
  bool guess_exponent(const T* weights, int* exponent) {
    parallel_for(size_, kPiece, worthwhile(threads_, size_ / 4), [&](int64_t begin, int64_t end) {
      rough_sums_[begin / kPiece] = rough_sum(weights + begin, end - begin);
    });
    double sum = 0;
    for (int64_t i = 0; i * kPiece < size_; ++i) sum += rough_sums_[i];
    if (!(sum > 1e-300 && sum < 1e300)) return false;
    const double error = 1.0 / 4096, excess = 3.0 * size_ * power_of_two(-coarse_bits());
    const int least = exponent_of(1.5 * sum * (1 - error));
    *exponent = 63 - least;
    return least == exponent_of(1.5 * sum * (1 + error) * (1 + excess));
  }

  void fill_edges(const T* weights, const Quantiser& quantise) {
    parallel_for(blocks_, kPiece / block_, worthwhile(threads_, 2 * size_), [&](int64_t begin, int64_t end) {
      vectorised([&] {
        for (int64_t i = begin; i < end; ++i) {
          const T* block = weights + i * block_;
          const int64_t size = std::min(block_, size_ - i * block_);
          edges_[i + 1] = size_ < 4096 ? quantise.sum(block, size) : quantise.sum_of_small(block, size);
        }
      });
    });
    edges_[0] = 0;
    for (int64_t i = 0; i < blocks_; ++i) edges_[i + 1] += edges_[i];
  }

  // A batch of draws takes each step together, so that their waits for memory overlap.
  void draw(const T* weights, const Quantiser& quantise, int64_t* out, int64_t count) const {
    uint64_t targets[kBatch];
    int64_t found[kBatch] = {};
    for (int64_t i = 0; i < count; ++i) {
      const unsigned __int128 numerator = uint64_t(out[i]);
      targets[i] = (numerator * edges_[blocks_]) >> 53;
    }
    for (int64_t span = blocks_; span > 1; span -= span / 2) {
      const int64_t half = span / 2;
      for (int64_t i = 0; i < count; ++i) found[i] += (edges_[found[i] + half] <= targets[i]) * half;
    }
    for (int64_t i = 0; i < count; ++i) {
      const T* block = weights + found[i] * block_;
      for (int64_t at = 0; at < block_ && at < 128; at += 64 / sizeof(T)) __builtin_prefetch(block + at);
    }
    for (int64_t i = 0; i < count; ++i) {
      uint64_t ahead = targets[i] - edges_[found[i]];
      const int64_t run = skip<16>(weights, quantise, found[i] * block_, &ahead);
      out[i] = skip<1>(weights, quantise, run, &ahead);
    }
  }

  // Passes runs of weights for as long as they fit in `ahead`. The last weight is never passed.
  template <int kRun>
  int64_t skip(const T* weights, const Quantiser& quantise, int64_t index, uint64_t* ahead) const {
    for (; index + kRun < size_; index += kRun) {
      const uint64_t run = quantise.sum(weights + index, kRun);
      if (run > *ahead) break;
      *ahead -= run;
    }
    return index;
  }

  const int64_t size_, draws_, threads_, block_, blocks_;
  Buffer<uint64_t> edges_;
  Buffer<double> rough_sums_;
};

template <class T>
int invert(const T* weights, int64_t rows, int64_t size, int64_t row_stride, int64_t* out, int64_t draws,
           int64_t threads) {
  // Threads take whole rows, unless the rows are few and each is long enough to share.
  const int64_t row_cost = 3 * size + 256 * draws;
  const bool share_rows = rows < 4 * threads && worthwhile(threads, row_cost / 3) > rows;
  const int64_t outer = share_rows ? 1 : worthwhile(threads, rows * row_cost);
  std::atomic<int> outcome{kOk};
  parallel_for(rows, ceil_div(4 * kPiece, row_cost), outer, [&](int64_t begin, int64_t end) {
    Sampler<T> sampler(size, draws, share_rows ? threads : 1);
    for (int64_t row = begin; row < end; ++row) {
      const int status = sampler.invert(weights + row * row_stride, out + row * draws);
      if (status != kOk) outcome = status;
    }
  });
  return outcome;
}

// Of the rows that still need draws, which are kept at the start of the weights.
struct Progress {
  struct Row {
    int64_t moved, filled;  // How many places it has moved up, and how many draws it has.
  };
  int64_t rows, needed;
  Row* begin() { return reinterpret_cast<Row*>(this + 1); }
};

// Appends each row's distinct draws to `chosen`, zeroes their weights, and drops the rows that are complete.
template <class T>
void take_new(T* weights, int64_t size, const int64_t* draws, int64_t batch, int64_t* chosen, int64_t count,
              Progress* progress) {
  int64_t kept = 0, needed = 0;
  for (int64_t place = 0; place < progress->rows; ++place, draws += batch) {
    Progress::Row row = progress->begin()[place];
    T* left = weights + place * size;
    for (int64_t i = 0; i < batch && row.filled < count; ++i) {
      if (left[draws[i]] == 0) continue;
      left[draws[i]] = 0;
      chosen[(place + row.moved) * count + row.filled++] = draws[i];
    }
    if (row.filled == count) continue;
    if (kept < place) std::memcpy(weights + kept * size, left, sizeof(T) * size);
    progress->begin()[kept] = {row.moved + place - kept, row.filled};
    ++kept;
    needed = std::max(needed, count - row.filled);
  }
  *progress = {kept, needed};
}

}  // namespace

struct Draws {
  void* weights;
  int64_t is_double, rows, size, row_stride;
  int64_t* out;
  int64_t count, threads;
};

EXPORT int repro_invert(const Draws* call) {
  const auto run = [&](auto* typed) {
    return invert(typed, call->rows, call->size, call->row_stride, call->out, call->count, call->threads);
  };
  return call->is_double ? run(static_cast<double*>(call->weights)) : run(static_cast<float*>(call->weights));
}

struct Taking {
  void* weights;
  int64_t is_double, size;
  const int64_t* draws;
  int64_t batch;
  int64_t* chosen;
  int64_t count;
  void* progress;
};

EXPORT void repro_take_new(const Taking* call) {
  const auto run = [&](auto* typed) {
    take_new(typed, call->size, call->draws, call->batch, call->chosen, call->count,
             static_cast<Progress*>(call->progress));
  };
  call->is_double ? run(static_cast<double*>(call->weights)) : run(static_cast<float*>(call->weights));
}
