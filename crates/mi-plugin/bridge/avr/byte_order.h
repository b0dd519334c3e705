// Lists what `src/avr/byte_order.rs` needs to know of one function's body, or of one initialiser.
#pragma once

#include "mi/slice.h"

#include "clang/AST/ASTContext.h"
#include "clang/AST/Attr.h"
#include "clang/AST/Expr.h"

namespace mi {

/// The attribute's name, and the annotation that it leaves on a big-endian record.
inline constexpr llvm::StringLiteral StorageOrder = "scalar_storage_order";

struct Mention {
  const void *variable;
  uint32_t bits;
  bool isBitField, isRecord, isArray, isFreshStruct;
};
static_assert(sizeof(Mention) == 16);

extern "C" [[gnu::visibility("hidden")]] bool mi_dialect_sees_order(Slice<Mention> mentions, size_t &index);

class ByteOrder {
public:
  explicit ByteOrder(const clang::Stmt *root) { visit(root); }

  /// A place where the order matters, or an invalid one.
  clang::SourceLocation find() const {
    size_t index;
    return mi_dialect_sees_order(mentions, index) ? locations[index] : clang::SourceLocation();
  }

private:
  void add(const clang::FieldDecl &field, const clang::VarDecl *variable, clang::SourceLocation at) {
    auto isMark = [](const clang::AnnotateAttr *mark) { return mark->getAnnotation() == StorageOrder; };
    if (llvm::none_of(field.getParent()->specific_attrs<clang::AnnotateAttr>(), isMark))
      return;
    clang::QualType element = field.getASTContext().getBaseElementType(field.getType());
    bool isFreshStruct = variable && variable->isLocalVarDecl() && !variable->hasInit() && !variable->hasExternalStorage() &&
                         variable->getType()->isStructureType();
    mentions.push_back({variable, std::max<uint32_t>(field.getASTContext().getTypeSize(element), 1), field.isBitField(),
                        element->isRecordType(), field.getType()->isArrayType(), isFreshStruct});
    locations.push_back(at);
  }

  void visit(const clang::Stmt *statement) {
    using namespace clang;
    if (!statement)
      return;
    auto *member = dyn_cast<MemberExpr>(statement);
    if (auto *field = member ? dyn_cast<FieldDecl>(member->getMemberDecl()) : nullptr) {
      auto *base = dyn_cast<DeclRefExpr>(member->getBase()->IgnoreParens());
      add(*field, base ? dyn_cast<VarDecl>(base->getDecl()) : nullptr, member->getExprLoc());
      if (base)
        return;
    } else if (auto *name = dyn_cast<DeclRefExpr>(statement)) {
      mentions.push_back({dyn_cast<VarDecl>(name->getDecl()), 0, false, false, false, false});
      locations.push_back(name->getLocation());
    } else if (auto *list = dyn_cast<InitListExpr>(statement); list && list->getType()->isRecordType()) {
      const RecordDecl *record = list->getType()->getAsRecordDecl();
      auto values = list->inits();
      for (const FieldDecl *field : record->fields()) {
        if (values.empty() || field->isUnnamedBitField() || (record->isUnion() && field != list->getInitializedFieldInUnion()))
          continue;
        if (!isa<ImplicitValueInitExpr>(values.consume_front()))
          add(*field, nullptr, list->getBeginLoc());
      }
    }
    for (const Stmt *child : statement->children())
      visit(child);
  }

  std::vector<Mention> mentions;
  std::vector<clang::SourceLocation> locations;
};

} // namespace mi
