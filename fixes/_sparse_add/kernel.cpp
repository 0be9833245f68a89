// The merge of portable.py, for the CPU. A first call gives each stored entry its slot in the sum, and a
// second reads the entries in storage order, through their strides, into those slots.
#include "../_native/kernel.h"

// One tensor, as cpp.py describes it. Its values are a matrix with a row for each entry.
struct Operand {
  const int64_t* indices;
  int64_t dim_stride, entry_stride;
  const void* values;
  int64_t row_stride, column_stride;
  int64_t entries;

  int64_t index(int64_t dim, int64_t entry) const { return indices[dim * dim_stride + entry * entry_stride]; }
};

struct Plan {
  Operand operands[2];
  int64_t* slots;
  int64_t dims, threads;
};

struct Fill {
  double alpha;
  int64_t is_double, rows, width;
  int64_t* indices;
  void* values;
};

namespace {

struct Entry {
  uint64_t key;
  int64_t position;
};

// A stable radix sort. It returns whichever of the two arrays ends up holding the result.
Entry* sort(Entry* entries, Entry* spare, int64_t size) {
  constexpr int kDigitBits = 11, kDigits = 1 << kDigitBits;
  const auto by_key = [](const Entry& a, const Entry& b) { return a.key < b.key; };
  if (std::is_sorted(entries, entries + size, by_key)) return entries;
  const uint64_t largest = std::max_element(entries, entries + size, by_key)->key;
  for (int shift = 0; shift < 64 && largest >> shift; shift += kDigitBits) {
    const auto digit = [&](int64_t i) { return (entries[i].key >> shift) % kDigits; };
    int64_t starts[kDigits + 1] = {};
    for (int64_t i = 0; i < size; ++i) ++starts[digit(i) + 1];
    for (int i = 0; i < kDigits; ++i) starts[i + 1] += starts[i];
    for (int64_t i = 0; i < size; ++i) spare[starts[digit(i)]++] = entries[i];
    std::swap(entries, spare);
  }
  return entries;
}

// A slot is twice the row of the sum, plus one for the first entry to land in that row.
int64_t assign_slots(const Entry* left, const Entry* left_end, const Entry* right, const Entry* right_end,
                     int64_t* slots) {
  int64_t rows = 0;
  for (uint64_t previous = 0; left != left_end || right != right_end;) {
    const bool from_left = right == right_end || (left != left_end && left->key <= right->key);
    const Entry entry = *(from_left ? left : right);
    left += from_left;
    right += !from_left;
    const bool is_first = rows == 0 || entry.key != previous;
    rows += is_first;
    slots[entry.position] = 2 * (rows - 1) + is_first;
    previous = entry.key;
  }
  return rows;
}

template <class T>
void add_row(const T* __restrict from, int64_t stride, T alpha, bool is_first, T* __restrict to,
             int64_t width) {
  if (is_first) {
    for (int64_t i = 0; i < width; ++i) to[i] = alpha * from[i * stride];
  } else {
    for (int64_t i = 0; i < width; ++i) to[i] += alpha * from[i * stride];
  }
}

// Adds the entries that land in the rows [begin, end) of the sum.
template <class T>
void scatter(const Operand& operand, const int64_t* slots, T alpha, int64_t begin, int64_t end, int64_t dims,
             int64_t rows, int64_t width, int64_t* indices, T* values) {
  for (int64_t entry = 0; entry < operand.entries; ++entry) {
    const int64_t row = slots[entry] >> 1;
    if (row < begin || row >= end) continue;
    const bool is_first = slots[entry] & 1;
    if (is_first) {
      for (int64_t dim = 0; dim < dims; ++dim) indices[dim * rows + row] = operand.index(dim, entry);
    }
    const T* from = static_cast<const T*>(operand.values) + entry * operand.row_stride;
    // With the usual strides as constants, the compiler vectorises.
    switch (operand.column_stride) {
      case 0: add_row(from, 0, alpha, is_first, values + row * width, width); break;
      case 1: add_row(from, 1, alpha, is_first, values + row * width, width); break;
      case 2: add_row(from, 2, alpha, is_first, values + row * width, width); break;
      default: add_row(from, operand.column_stride, alpha, is_first, values + row * width, width);
    }
  }
}

}  // namespace

// Fills `slots`, the left operand's and then the right's. Returns the rows of the sum, or -1 for no memory.
EXPORT int64_t repro_plan(const Plan* plan, const int64_t* sizes) {
  const Operand* operands = plan->operands;
  const int64_t dims = plan->dims, total = operands[0].entries + operands[1].entries;
  Buffer<Entry> entries(total), spare(total);
  if (!entries.data || !spare.data) return -1;
  const Entry* sorted[2];
  parallel_for(2, 1, worthwhile(plan->threads, 16 * total), [&](int64_t side, int64_t) {
    const Operand& operand = operands[side];
    const int64_t offset = side * operands[0].entries;
    for (int64_t entry = 0; entry < operand.entries; ++entry) {
      uint64_t key = 0;
      for (int64_t dim = 0; dim < dims; ++dim) key = key * sizes[dim] + operand.index(dim, entry);
      entries[offset + entry] = {key, offset + entry};
    }
    sorted[side] = sort(&entries[offset], &spare[offset], operand.entries);
  });
  return assign_slots(sorted[0], sorted[0] + operands[0].entries, sorted[1], sorted[1] + operands[1].entries,
                      plan->slots);
}

EXPORT void repro_fill(const Plan* plan, const Fill* fill) {
  const Operand* operands = plan->operands;
  const int64_t rows = fill->rows, width = fill->width;
  if (rows == 0) return;
  const int64_t threads = worthwhile(plan->threads, 4 * rows * (width + 4));
  const auto run = [&](auto* typed, auto factor) {
    // Each row belongs to one thread, which adds to it in storage order whatever the thread count.
    parallel_for(rows, ceil_div(rows, threads), threads, [&](int64_t begin, int64_t end) {
      vectorised([&] {
        for (int side = 0; side < 2; ++side) {
          scatter(operands[side], plan->slots + side * operands[0].entries, side ? factor : 1, begin, end,
                  plan->dims, rows, width, fill->indices, typed);
        }
      });
    });
  };
  fill->is_double ? run(static_cast<double*>(fill->values), fill->alpha)
                  : run(static_cast<float*>(fill->values), float(fill->alpha));
}
