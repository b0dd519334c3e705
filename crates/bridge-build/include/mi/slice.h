// A borrowed array, as it crosses between C++ and Rust.
#pragma once

#include <cstddef>

namespace mi {

template <typename T> struct Slice {
  const T *data = nullptr;
  size_t size = 0;

  Slice() = default;
  Slice(const T *data, size_t size) : data(data), size(size) {}
  template <typename Container> Slice(const Container &all) : data(all.data()), size(all.size()) {}

  const T *begin() const { return data; }
  const T *end() const { return data + size; }
  const T &operator[](size_t index) const { return data[index]; }
  /// Splits off the first `count` elements.
  Slice take(size_t count) {
    data += count, size -= count;
    return {data - count, count};
  }
};
using Text = Slice<char>;

} // namespace mi
