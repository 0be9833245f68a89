// Exact remainders for the CPU. With q an integer nearest to a / b, a - q b is representable, so one fused
// multiply-add in float64 gives it exactly, as long as q itself fits a float64.
#include <limits>

#include "../_native/kernel.h"

namespace {

constexpr int64_t kChunk = 512;
constexpr uint64_t kStepBits = 49;
constexpr double kLargestQuotient = double(uint64_t(2) << kStepBits);

// One divisor for every element, read like an array.
template <class T>
struct Repeated {
  T operator[](int64_t) const { return value; }
  Repeated operator+(int64_t) const { return *this; }
  T value;
};

// For float32 operands the reciprocal is precise enough, and a repeated divisor needs only one.
double quotient(double a, float b) { return a * (1.0 / b); }
double quotient(double a, double b) { return a / b; }

double subtract_multiple(double a, double b, double quotient) {
  return std::fma(kRounder - (quotient + kRounder), b, a);
}

// Writes the results, which hold only if it returns true: that is, if no quotient was too large.
template <class T, bool kFloored, class Rest, class Divisors>
bool finish(const T* __restrict a, const Rest* __restrict rest, Divisors b, T* __restrict out, int64_t size) {
  int too_large = 0;
  for (int64_t i = 0; i < size; ++i) {
    const T magnitude = std::fabs(b[i]), sign = std::copysign(T(1), kFloored ? b[i] : a[i]);
    too_large |= std::fabs(rest[i]) > Rest(magnitude) * Rest(kLargestQuotient);
    // An infinite divisor has a quotient of zero, and their product must not be NaN.
    const T finite = magnitude < std::numeric_limits<T>::max() ? magnitude : std::numeric_limits<T>::max();
    const T nearest = T(subtract_multiple(rest[i], finite, quotient(rest[i], magnitude))) * sign;
    out[i] = std::copysign(nearest + (nearest < 0 ? magnitude : 0), sign);
  }
  return !too_large;
}

// Takes 49 bits or more off each quotient that is too large, and says whether there was one.
template <class Divisors>
bool shrink(double* __restrict rest, Divisors b, int64_t size) {
  constexpr uint64_t kFraction = (uint64_t(1) << 52) - 1;
  int64_t too_large = 0;
  for (int64_t i = 0; i < size; ++i) {
    const double value = rest[i], magnitude = std::fabs(double(b[i]));
    const uint64_t exponent = (to_bits(std::fabs(value)) & ~kFraction) - (kStepBits << 52);
    const double multiple = from_bits(exponent | (to_bits(magnitude) & kFraction));
    const double smaller = subtract_multiple(value, multiple, value / multiple);
    const bool is_large = std::fabs(value) > magnitude * kLargestQuotient;
    rest[i] = is_large ? smaller : value;
    too_large |= is_large;
  }
  return too_large;
}

template <class T, bool kFloored, class Divisors>
void modulo_chunk(const T* a, Divisors b, T* out, int64_t size) {
  if (finish<T, kFloored>(a, a, b, out, size)) return;
  double rest[kChunk];
  for (int64_t i = 0; i < size; ++i) {
    // shrink() builds a multiple of the divisor from its bits, which works only for a normal float64.
    rest[i] = std::fabs(double(b[i])) < std::numeric_limits<double>::min() ? std::fmod(a[i], b[i]) : a[i];
  }
  while (shrink(rest, b, size)) continue;
  finish<T, kFloored>(a, rest, b, out, size);
}

template <class T, bool kFloored, class Divisors>
void modulo(const T* a, Divisors b, T* out, int64_t size, int64_t threads) {
  parallel_for(size, 32 * kChunk, worthwhile(threads, 4 * size), [&](int64_t begin, int64_t end) {
    vectorised([&] {
      for (int64_t i = begin; i < end; i += kChunk) {
        modulo_chunk<T, kFloored>(a + i, b + i, out + i, std::min(kChunk, end - i));
      }
    });
  });
}

}  // namespace

// `divisors` is null where `divisor` serves for every element.
EXPORT void repro_modulo(void* dividends, void* divisors, double divisor, void* out, int64_t is_double,
                         int64_t size, int64_t floored, int64_t threads) {
  const auto run = [&](auto zero) {
    using T = decltype(zero);
    const auto with = [&](auto b) {
      const auto kernel = floored ? modulo<T, true, decltype(b)> : modulo<T, false, decltype(b)>;
      kernel(static_cast<const T*>(dividends), b, static_cast<T*>(out), size, threads);
    };
    divisors ? with(static_cast<const T*>(divisors)) : with(Repeated<T>{T(divisor)});
  };
  is_double ? run(0.0) : run(0.0f);
}
