// Overrides a virtual function of a class that LLVM does not let us derive from.
#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <sys/mman.h>
#include <unistd.h>

namespace mi {

/// Ends the process, since code that is compiled without a patch would be wrong.
inline void require(bool holds, const char *what) {
  if (!holds) {
    fprintf(stderr, "error: mi-plugin: this build of LLVM differs from the one that we know: %s\n", what);
    exit(1);
  }
}

/// The slot of a virtual function, by the Itanium ABI or by Arm's variant, which marks it in the second word.
template <typename Member> size_t slotOf(Member member) {
  size_t words[2];
  static_assert(sizeof member == sizeof words);
  std::memcpy(words, &member, sizeof words);
  require((words[0] & 1) != (words[1] & 1) && words[0] < 4096, "a function is not virtual");
  return words[0] / sizeof(void *);
}

/// The function whose place `Replacement` has taken.
template <auto Replacement> decltype(Replacement) original;

/// Puts `Replacement` in a slot of the class of `object`. Doing that again changes nothing.
template <auto Replacement> void override(const void *object, size_t slot) {
  void **entry = *static_cast<void **const *>(object) + slot;
  if (*entry == reinterpret_cast<void *>(Replacement))
    return;
  auto found = reinterpret_cast<decltype(Replacement)>(*entry);
  require(found && (!original<Replacement> || original<Replacement> == found), "two classes differ in a function");
  // The page stays writable, since it may have other data than tables in it.
  uintptr_t size = sysconf(_SC_PAGESIZE), page = reinterpret_cast<uintptr_t>(entry) / size * size;
  require(!mprotect(reinterpret_cast<void *>(page), size, PROT_READ | PROT_WRITE), "a table of functions cannot be written");
  original<Replacement> = found;
  *entry = reinterpret_cast<void *>(Replacement);
}

template <auto Replacement, typename Class, typename Function> void override(const void *object, Function Class::*member) {
  override<Replacement>(object, slotOf(member));
}

} // namespace mi
