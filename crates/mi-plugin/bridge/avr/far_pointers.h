// Pointers of 24 bits, which `__flashx` and `__memx` have. `src/avr/repair/far_pointers.rs` gives them their meaning.
#pragma once

#include "llvm/IR/Module.h"

namespace mi {

constexpr unsigned FlashX = 24, MemX = 25, FarBits = 24;

inline bool isFar(unsigned space) { return space == FlashX || space == MemX; }

/// Adds them to the module's layout. Its text stays, since clang and the linker hold that against the target's.
inline void allowFarPointers(llvm::Module &module) {
  std::string text = module.getDataLayoutStr();
  llvm::DataLayout layout(text + "-p24:24:8-p25:24:8");
  layout.StringRepresentation = text;
  module.setDataLayout(layout);
}

} // namespace mi
