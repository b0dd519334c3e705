// Finds where a program could tell that clang ignores `scalar_storage_order("big-endian")`.
#pragma once

#include "clang/AST/ASTContext.h"
#include "clang/AST/Attr.h"
#include "clang/AST/Expr.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/MapVector.h"

namespace mi {

/// The attribute's name, and the annotation that it leaves on a big-endian record.
inline constexpr llvm::StringLiteral StorageOrder = "scalar_storage_order";

/// Looks at one function's body, or at one initialiser.
class ByteOrder {
public:
  explicit ByteOrder(const clang::Stmt *root) { visit(root); }

  /// A place where the order matters, or an invalid one.
  clang::SourceLocation find() const {
    for (auto [variable, location] : byField)
      if (asWhole.contains(variable))
        return location;
    return found;
  }

private:
  static bool isReversed(const clang::FieldDecl &field) {
    auto isMark = [](const clang::AnnotateAttr *mark) { return mark->getAnnotation() == StorageOrder; };
    if (llvm::none_of(field.getParent()->specific_attrs<clang::AnnotateAttr>(), isMark))
      return false;
    clang::QualType element = field.getASTContext().getBaseElementType(field.getType());
    return field.isBitField() || !(element->isRecordType() || field.getASTContext().getTypeSize(element) == 8);
  }

  void visit(const clang::Stmt *statement) {
    using namespace clang;
    if (!statement)
      return;
    auto *member = dyn_cast<MemberExpr>(statement);
    if (auto *field = member ? dyn_cast<FieldDecl>(member->getMemberDecl()) : nullptr; field && isReversed(*field)) {
      // Nothing sees the bytes of a local struct that is only used field by field.
      auto *base = dyn_cast<DeclRefExpr>(member->getBase()->IgnoreParens());
      auto *variable = base ? dyn_cast<VarDecl>(base->getDecl()) : nullptr;
      if (variable && variable->isLocalVarDecl() && !variable->hasInit() && !variable->hasExternalStorage() &&
          variable->getType()->isStructureType() && !field->getType()->isArrayType()) {
        byField.try_emplace(variable, member->getExprLoc());
        return;
      }
      found = member->getExprLoc();
    } else if (auto *name = dyn_cast<DeclRefExpr>(statement)) {
      asWhole.insert(name->getDecl());
    } else if (auto *list = dyn_cast<InitListExpr>(statement); list && list->getType()->isRecordType()) {
      const RecordDecl *record = list->getType()->getAsRecordDecl();
      auto values = list->inits();
      for (const FieldDecl *field : record->fields()) {
        if (values.empty() || field->isUnnamedBitField() || (record->isUnion() && field != list->getInitializedFieldInUnion()))
          continue;
        if (const Expr *value = values.consume_front(); isReversed(*field) && !isa<ImplicitValueInitExpr>(value))
          found = list->getBeginLoc();
      }
    }
    for (const Stmt *child : statement->children())
      visit(child);
  }

  llvm::MapVector<const clang::Decl *, clang::SourceLocation> byField;
  llvm::DenseSet<const clang::Decl *> asWhole;
  clang::SourceLocation found;
};

} // namespace mi
