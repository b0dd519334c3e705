// Overrides a virtual function of an object whose class LLVM does not let us derive from.
#pragma once

#include <algorithm>
#include <cstring>
#include <utility>

namespace mi {

/// Gives `object` a table of virtual functions of its own, with another function in one slot.
template <typename Function> Function *override(const void *object, size_t slot, Function *function) {
  constexpr size_t Header = 2, Slots = 256;
  void **&table = *static_cast<void ***>(const_cast<void *>(object));
  void **copy = new void *[Header + Slots];
  std::copy_n(table - Header, Header + Slots, copy);
  table = copy + Header;
  return reinterpret_cast<Function *>(std::exchange(table[slot], reinterpret_cast<void *>(function)));
}

/// The slot of a virtual function, by the Itanium ABI. Arm's variant does not add 1.
template <typename Member> size_t slotOf(Member member) {
  size_t offset;
  std::memcpy(&offset, &member, sizeof offset);
  return offset / sizeof(void *);
}

} // namespace mi
