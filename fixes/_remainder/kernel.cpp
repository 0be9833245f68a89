// Exact remainders for the CPU. With q an integer nearest to a / b, a - q b is representable, so one fused
// multiply-add gives it exactly. A quotient too large to be found at once is taken off in steps.
#include <cfloat>
#include <type_traits>

#include "../_native/kernel.h"

namespace {

constexpr int64_t kChunk = 2048;
constexpr uint64_t kStepBits = 49;
constexpr double kLargestQuotient = double(uint64_t(2) << kStepBits);

// One divisor for every element, read like an array.
template <class T>
struct Repeated {
  T operator[](int64_t) const { return value; }
  Repeated operator+(int64_t) const { return *this; }
  T value;
};

template <class T>
T subtract_multiple(T a, T b, T quotient) {
  constexpr T rounder = sizeof(T) == 4 ? 12582912.0 : kRounder;  // 1.5 * 2^23 is float32's.
  return std::fma(rounder - (quotient + rounder), b, a);
}

// The result, from a remainder of either sign. It takes the sign of `model`, the dividend or the divisor.
template <class T>
T signed_like(T model, T nearest, T magnitude) {
  const T sign = std::copysign(T(1), model), turned = nearest * sign;
  return std::copysign(turned + (turned < 0 ? magnitude : 0), sign);
}

// The usual case, by reciprocal and in the operands' own precision: one step for float64, two for float32.
// What it writes holds only if it returns true.
template <class T, bool kFloored, class Divisors>
bool try_in_general(const T* __restrict a, Divisors b, T* __restrict out, int64_t size) {
  constexpr bool kIsFloat = sizeof(T) == 4;
  constexpr T kStep = 1 << 20, kLimit = kIsFloat ? 2 * kStep * kStep : kLargestQuotient;
  int unusual = 0;
  for (int64_t i = 0; i < size; ++i) {
    const T magnitude = std::fabs(b[i]), inverse = 1 / magnitude;
    unusual |= (std::fabs(a[i]) > magnitude * kLimit) | (magnitude < T(1e-30)) | (magnitude > T(1e30));
    const T rest = kIsFloat ? subtract_multiple(a[i], magnitude * kStep, a[i] * (inverse / kStep)) : a[i];
    const T nearest = subtract_multiple(rest, magnitude, rest * inverse);
    out[i] = signed_like(kFloored ? b[i] : a[i], nearest, magnitude);
  }
  return !unusual;
}

template <class T, bool kFloored, class Divisors>
bool try_quickly(const T* a, Divisors b, T* out, int64_t size) {
  return try_in_general<T, kFloored>(a, b, out, size);
}

uint32_t bits_of(float value) {
  uint32_t bits;
  std::memcpy(&bits, &value, sizeof bits);
  return bits;
}

// The same for the commonest call of all, a float32 remainder by one positive number, in fewer instructions.
// As integers, the bits of positive floats are in their order, and those of negative ones come after them.
template <>
bool try_quickly<float, true>(const float* __restrict a, Repeated<float> b, float* __restrict out,
                              int64_t size) {
  constexpr float kStep = 1 << 20;
  if (!(b.value >= 1e-30f && b.value <= 1e25f)) return try_in_general<float, true>(a, b, out, size);
  const float inverse = 1 / b.value;
  uint32_t largest = 0;
#pragma GCC unroll 4
  for (int64_t i = 0; i < size; ++i) {
    largest = std::max(largest, bits_of(a[i]) & INT32_MAX);
    const float rest = subtract_multiple(a[i], b.value * kStep, a[i] * (inverse / kStep));
    const float nearest = subtract_multiple(rest, b.value, rest * inverse);  // It is never -0.
    const uint32_t first_positive = std::min(bits_of(nearest), bits_of(nearest + b.value));
    std::memcpy(out + i, &first_positive, sizeof(float));
  }
  const bool is_usual = largest <= bits_of(b.value * (2 * kStep * kStep));
  return is_usual || try_in_general<float, true>(a, b, out, size);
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
  if (try_quickly<T, kFloored>(a, b, out, size)) return;
  double rest[kChunk];
  for (int64_t i = 0; i < size; ++i) {
    // shrink() builds a multiple of the divisor from its bits, which works only for a normal float64.
    rest[i] = std::fabs(double(b[i])) < DBL_MIN ? std::fmod(a[i], b[i]) : a[i];
  }
  while (shrink(rest, b, size)) continue;
  for (int64_t i = 0; i < size; ++i) {
    // An infinite divisor has a quotient of zero, and their product must not be NaN.
    const double magnitude = std::fabs(double(b[i])), finite = magnitude < DBL_MAX ? magnitude : DBL_MAX;
    const T nearest = subtract_multiple(rest[i], finite, rest[i] / magnitude);
    out[i] = signed_like(kFloored ? b[i] : a[i], nearest, T(magnitude));
  }
}

template <class T, bool kFloored, class Divisors>
void modulo(const T* a, Divisors b, T* out, int64_t size, int64_t threads) {
  // The shortest loop is over before a helper has paid for its start. A sample says whether it will be taken.
  bool is_short = kFloored && std::is_same<Divisors, Repeated<float>>::value && b[0] > 0;
  if (is_short && worthwhile(threads, 4 * size) > 1) {
    vectorised([&] { is_short = try_quickly<T, kFloored>(a, b, out, kChunk); });
  }
  threads = worthwhile(threads, is_short ? size / 2 : 4 * size);
  parallel_for(size, 8 * kChunk, threads, [&](int64_t begin, int64_t end) {
    vectorised([&] {
      for (int64_t i = begin; i < end; i += kChunk) {
        modulo_chunk<T, kFloored>(a + i, b + i, out + i, std::min(kChunk, end - i));
      }
    });
  });
}

}  // namespace

struct Call {
  void *dividends, *divisors;  // The second is null where `divisor` serves for every element.
  double divisor;
  void* out;
  int64_t is_double, size, floored, threads;
};

EXPORT void repro_modulo(const Call* call) {
  const auto run = [&](auto zero) {
    using T = decltype(zero);
    const auto with = [&](auto b) {
      const auto kernel = call->floored ? modulo<T, true, decltype(b)> : modulo<T, false, decltype(b)>;
      kernel(static_cast<T*>(call->dividends), b, static_cast<T*>(call->out), call->size, call->threads);
    };
    call->divisors ? with(static_cast<const T*>(call->divisors)) : with(Repeated<T>{T(call->divisor)});
  };
  call->is_double ? run(0.0) : run(0.0f);
}
