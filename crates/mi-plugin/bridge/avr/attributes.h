// avr-gcc's attributes. `src/avr/dialect.rs` lists them.
#pragma once

#include "byte_order.h"
#include "mi/override.h"
#include "mi/slice.h"

#include "clang/AST/TypeLoc.h"
#include "clang/Basic/SourceManager.h"
#include "clang/Sema/ParsedAttr.h"
#include "clang/Sema/Sema.h"

namespace mi {
using namespace clang;

/// `Meaning` of `src/avr/dialect.rs`.
enum class Meaning : uint8_t { Section, Mark, Used, NoInline, Hint, Refused, Address, Level };

extern "C" [[gnu::visibility("hidden")]] void mi_dialect_attribute(Text name, Meaning &meaning, Text &detail);

inline StringRef view(Text text) { return {text.data, text.size}; }

inline void refuse(ASTContext &ast, SourceLocation location, StringRef message) {
  ast.getDiagnostics().Report(location, ast.getDiagnostics().getCustomDiagID(DiagnosticsEngine::Error, "%0")) << message;
}

/// Leaves `text` on a definition, for `src/avr/repair/marks.rs`.
inline void mark(Decl &decl, const Twine &text) {
  decl.addAttr(AnnotateAttr::CreateImplicit(decl.getASTContext(), text.str(), nullptr, 0, decl.getLocation()));
}

/// What follows `start` in a mark of `decl`.
inline std::optional<StringRef> findMark(const Decl &decl, StringRef start) {
  for (const AnnotateAttr *annotation : decl.specific_attrs<AnnotateAttr>())
    if (StringRef text = annotation->getAnnotation(); annotation->isImplicit() && text.consume_front(start))
      return text;
  return std::nullopt;
}

inline std::optional<uint64_t> numberOf(ASTContext &ast, const ParsedAttr &attribute, unsigned index) {
  Expr *argument = index < attribute.getNumArgs() && attribute.isArgExpr(index) ? attribute.getArgAsExpr(index) : nullptr;
  Expr::EvalResult result;
  if (!argument || argument->isValueDependent() || !argument->EvaluateAsInt(result, ast))
    return std::nullopt;
  return result.Val.getInt().getLimitedValue();
}

inline StringRef textOf(const ParsedAttr &attribute, unsigned index) {
  auto *text = index < attribute.getNumArgs() && attribute.isArgExpr(index) ? dyn_cast<StringLiteral>(attribute.getArgAsExpr(index)) : nullptr;
  return text && text->isOrdinary() ? text->getString() : "";
}

/// Whether an argument of `optimize` turns the optimiser off, as firmware does to keep its delay loops.
inline bool isLevelZero(StringRef text) { return llvm::is_contained({"0", "O0", "-O0"}, text); }

/// Does to `decl` what the attribute `name` means. `written` is missing where it comes from a type.
inline void apply(StringRef name, Decl &decl, SourceLocation location, const ParsedAttr *written = nullptr) {
  ASTContext &ast = decl.getASTContext();
  Meaning meaning;
  Text detail;
  mi_dialect_attribute(name, meaning, detail);
  auto *variable = dyn_cast<VarDecl>(&decl);
  switch (meaning) {
  case Meaning::Section:
    if (variable && !decl.hasAttr<SectionAttr>() && !variable->hasLocalStorage())
      decl.addAttr(SectionAttr::CreateImplicit(ast, view(detail), location));
    else if (isa<TypedefNameDecl, TagDecl>(decl))
      mark(decl, name);
    return;
  case Meaning::Mark: return mark(decl, name);
  case Meaning::Used: return decl.addAttr(UsedAttr::CreateImplicit(ast, location));
  case Meaning::NoInline: return decl.addAttr(NoInlineAttr::CreateImplicit(ast, location));
  case Meaning::Hint: return;
  case Meaning::Refused: return refuse(ast, location, view(detail));
  case Meaning::Address:
    if (variable)
      variable->setType(ast.getVolatileType(variable->getType()));
    if (std::optional<uint64_t> address = numberOf(ast, *written, 0); address && variable && !variable->isStaticLocal())
      mark(decl, "address=" + Twine(*address));
    else if (name != "address" && variable && variable->hasExternalStorage())
      mark(decl, name);
    else
      refuse(ast, location, view(detail));
    return;
  case Meaning::Level:
    if (isa<FunctionDecl>(decl) && !decl.hasAttr<AlwaysInlineAttr>() && (isLevelZero(textOf(*written, 0)) || numberOf(ast, *written, 0) == 0u)) {
      decl.addAttr(OptimizeNoneAttr::CreateImplicit(ast, location));
      decl.addAttr(NoInlineAttr::CreateImplicit(ast, location));
    }
  }
}

/// Whether avr-gcc gives the attribute at `location` to a type that is not that of the elements of `variable`.
/// It does so in `char *PROGMEM *table` and in `char (PROGMEM text)[4]`, where clang moves it to the variable.
inline bool isOnOtherType(const VarDecl &variable, SourceLocation location) {
  auto precedes = [&](SourceLocation token) { return variable.getASTContext().getSourceManager().isBeforeInTranslationUnit(token, location); };
  if (!variable.getTypeSourceInfo() || precedes(variable.getLocation()))
    return false;
  bool isPointee = false;
  for (TypeLoc part = variable.getTypeSourceInfo()->getTypeLoc(); part; part = part.getNextTypeLoc()) {
    if (auto group = part.getAs<ParenTypeLoc>(); group && precedes(group.getLParenLoc()))
      return isPointee || group.getType()->isArrayType();
    if (auto pointer = part.getAs<PointerTypeLoc>()) {
      if (precedes(pointer.getStarLoc()))
        return isPointee;
      isPointee = true;
    }
  }
  return false;
}

struct Attributes : ParsedAttrInfo {
  /// A pointer, as the library is installed before its static objects are constructed.
  static inline std::vector<Spelling> *spellings;
  static inline bool isOn, hasReversedRecords;

  Attributes() {
    OptArgs = 15;
    Spellings = *spellings;
  }
  bool existsInTarget(const TargetInfo &) const override { return isOn; }
  AttrHandling handleDeclAttribute(Sema &, Decl *decl, const ParsedAttr &attribute) const override {
    StringRef name = attribute.getAttrName()->getName().trim('_');
    if (name == StorageOrder && textOf(attribute, 0) == "little-endian")
      return AttributeApplied;
    if (auto *variable = dyn_cast<VarDecl>(decl); variable && name == "progmem" && isOnOtherType(*variable, attribute.getLoc()))
      return AttributeApplied;
    // On a struct it is refused only where it would show.
    hasReversedRecords |= name == StorageOrder;
    if (name == StorageOrder && isa<RecordDecl>(decl))
      mark(*decl, name);
    else
      apply(name, *decl, attribute.getLoc(), &attribute);
    return AttributeApplied;
  }
};

/// Takes the numbers of the vectors off `signal(1, 2)` and `interrupt(3)`, before clang counts the arguments.
template <ParsedAttr::Kind> bool takeVectors(const ParsedAttrInfo *, Sema &sema, const ParsedAttr &attribute, const Decl *decl) {
  auto &function = *const_cast<Decl *>(decl);
  if (!isa<FunctionDecl>(function)) {
    refuse(sema.Context, attribute.getLoc(), "only a function can handle an interrupt");
    return false;
  }
  function.addAttr(UsedAttr::CreateImplicit(sema.Context));
  for (unsigned index = 0; index < attribute.getNumArgs(); index++) {
    if (std::optional<uint64_t> number = numberOf(sema.Context, attribute, index); number > 0u)
      mark(function, "vector=" + Twine(*number));
    else
      refuse(sema.Context, attribute.getLoc(), "the number of a vector must be a constant above 0");
  }
  const_cast<ParsedAttr &>(attribute).NumArgs = 0;
  return true;
}

/// Lets `section` win over a `progmem` before it.
inline bool takeSection(const ParsedAttrInfo *self, Sema &sema, const ParsedAttr &attribute, const Decl *decl) {
  if (auto *earlier = decl->getAttr<SectionAttr>(); earlier && earlier->isImplicit())
    const_cast<Decl *>(decl)->dropAttr<SectionAttr>();
  return original<takeSection>(self, sema, attribute, decl);
}

/// Makes those of clang's own attributes that avr-gcc has too agree with it.
inline void adaptAttributes() {
  auto all = ParsedAttrInfo::getAllBuiltin();
  override<takeSection>(all[ParsedAttr::AT_Section], &ParsedAttrInfo::diagAppertainsToDecl);
  override<takeVectors<ParsedAttr::AT_AVRSignal>>(all[ParsedAttr::AT_AVRSignal], &ParsedAttrInfo::diagAppertainsToDecl);
  override<takeVectors<ParsedAttr::AT_Interrupt>>(all[ParsedAttr::AT_Interrupt], &ParsedAttrInfo::diagAppertainsToDecl);
}

} // namespace mi
