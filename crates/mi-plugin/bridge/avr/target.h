// Makes clang's description of AVR agree with avr-gcc's: types, address spaces and the constraints of assembly.
#pragma once

#include "far_pointers.h"
#include "mi/override.h"

#include "clang/Basic/TargetInfo.h"

namespace mi {
using namespace clang;

inline bool isFar(LangAS space) { return isTargetAddressSpace(space) && isFar(toTargetAddressSpace(space)); }

/// Lets a pointer into program memory stand where a plain one is asked for, and any pointer for a far one.
inline bool isSuperset(const TargetInfo *, LangAS to, LangAS from) {
  return to == from || (to == LangAS::Default && isTargetAddressSpace(from)) || isFar(to);
}

inline uint64_t pointerWidth(const TargetInfo *self, LangAS space) { return isFar(space) ? FarBits : original<pointerWidth>(self, space); }

inline bool hasBitIntType(const TargetInfo *) { return true; }

/// clang takes a constraint only if it is one letter, and checks the range of a constant in dead code too.
struct Constraints {
  /// The constraint at the start of `text` if it is a register, like `{r20}`, or a condition, like `@cclo`.
  static StringRef longForm(StringRef text) {
    if (text.starts_with("{r") && text.contains('}'))
      return text.take_front(text.find('}') + 1);
    return text.starts_with("@cc") ? text : "";
  }

  static bool validate(const TargetInfo *self, const char *&name, TargetInfo::ConstraintInfo &info) {
    if (StringRef whole = longForm(name); !whole.empty()) {
      name += whole.size() - 1;
      info.setAllowsRegister();
      return true;
    }
    const char letter[] = {*name, 0}, *alone = letter;
    TargetInfo::ConstraintInfo single(letter, "");
    if (*name != 's' && !original<validate>(self, alone, single))
      return false;
    if (*name == 'Q')
      single.setAllowsMemory();
    info.Flags |= single.Flags & ~TargetInfo::ConstraintInfo::CI_ImmediateConstant;
    return true;
  }

  /// clang would make a register of `"p"`, which `pgm_get_far_address` needs as a constant.
  static std::string convert(const TargetInfo *, const char *&name) {
    StringRef whole = longForm(name);
    if (whole.empty())
      return {*name};
    name += whole.size() - 1;
    return whole.starts_with("@") ? "{" + whole.str() + "}" : whole.str();
  }
};

/// A number in a list of clobbers is an index into these, and clang's own list ends at r25.
struct RegisterNames {
  static ArrayRef<const char *> get(const TargetInfo *self) {
    static const std::vector<const char *> &all = *[self] {
      auto *names = new std::vector<const char *>;
      for (int number = 0; number < 32; number++)
        names->push_back(strdup(("r" + Twine(number)).str().c_str()));
      llvm::append_range(*names, original<get>(self));
      return names;
    }();
    return all;
  }
};

inline void adapt(TargetInfo &target, bool hasWideLongDouble) {
  override<isSuperset>(&target, &TargetInfo::isAddressSpaceSupersetOf);
  override<pointerWidth>(&target, &TargetInfo::getPointerWidthV);
  override<hasBitIntType>(&target, &TargetInfo::hasBitIntType);
  override<Constraints::convert>(&target, &TargetInfo::convertConstraint);
  override<Constraints::validate>(&target, &TargetInfo::validateAsmConstraint);
  override<RegisterNames::get>(&target, &TargetInfo::getGCCRegNames);
  // A bit-field follows the one before it, whatever its type. One of width 0 moves on to the next byte.
  target.UseBitFieldTypeAlignment = false;
  target.UseZeroLengthBitfieldAlignment = true;
  target.ZeroLengthBitfieldBoundary = 8;
  if (hasWideLongDouble) {
    target.LongDoubleWidth = 64;
    target.LongDoubleFormat = &llvm::APFloat::IEEEdouble();
  }
}

} // namespace mi
