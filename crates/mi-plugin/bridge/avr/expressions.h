// Rewrites the expressions to which clang would give another meaning than avr-gcc does.
#pragma once

#include "clang/AST/ASTContext.h"
#include "clang/AST/Attr.h"
#include "clang/AST/Expr.h"

namespace mi {
using namespace clang;

inline Expr *convert(ASTContext &ast, Expr *value, QualType type, CastKind kind = CK_IntegralCast) {
  return ImplicitCastExpr::Create(ast, type, kind, value, nullptr, VK_PRValue, {});
}

/// Makes an access to a volatile bit-field touch only the bytes that the field is in.
///
/// It becomes an access to the same bits of a record that has no other bit-fields.
inline void isolate(ASTContext &ast, MemberExpr &member, FieldDecl &field) {
  uint64_t offset = ast.getFieldOffset(&field);
  RecordDecl *window = ast.buildImplicitRecord("window");
  window->startDefinition();
  window->addAttr(PackedAttr::CreateImplicit(ast));
  auto add = [&](QualType type, Expr *width, IdentifierInfo *name) {
    auto *added = FieldDecl::Create(ast, window, {}, {}, name, type, nullptr, width, /*Mutable=*/false, ICIS_NoInit);
    added->setAccess(AS_public);
    window->addDecl(added);
    return added;
  };
  if (offset >= 8)
    add(ast.getConstantArrayType(ast.CharTy, llvm::APInt(16, offset / 8), nullptr, ArraySizeModifier::Normal, 0), nullptr, nullptr);
  if (llvm::APSInt bits(llvm::APInt(16, offset % 8)); offset % 8)
    add(ast.UnsignedCharTy, ConstantExpr::Create(ast, IntegerLiteral::Create(ast, bits, ast.IntTy, {}), APValue(bits)), nullptr);
  member.setMemberDecl(add(field.getType(), field.getBitWidth(), field.getIdentifier()));
  window->completeDefinition();

  Expr *base = member.getBase();
  QualType record = member.isArrow() ? base->getType()->getPointeeType() : base->getType();
  QualType type = ast.getQualifiedType(ast.getCanonicalTagType(window), record.getQualifiers());
  member.setBase(member.isArrow() ? convert(ast, base, ast.getPointerType(type), CK_BitCast)
                                  : ImplicitCastExpr::Create(ast, type, CK_NoOp, base, nullptr, VK_LValue, {}));
}

/// A shift by a constant that is too large leaves no bits, or only the sign. clang would leave poison.
inline void boundShift(ASTContext &ast, BinaryOperator &shift) {
  auto *compound = dyn_cast<CompoundAssignOperator>(&shift);
  QualType type = compound ? compound->getComputationLHSType() : shift.getType();
  Expr::EvalResult amount;
  if (!type->isIntegerType() || !shift.getRHS()->EvaluateAsInt(amount, ast) || amount.Val.getInt().isNegative() ||
      amount.Val.getInt().ult(ast.getIntWidth(type)))
    return;
  bool keepsSign = type->isSignedIntegerType() && (shift.getOpcode() == BO_Shr || shift.getOpcode() == BO_ShrAssign);
  unsigned width = ast.getIntWidth(type);
  shift.setRHS(IntegerLiteral::Create(ast, llvm::APInt(width, keepsSign ? width - 1 : 0), type, shift.getExprLoc()));
  if (!keepsSign)
    shift.setOpcode(compound ? BO_AndAssign : BO_And);
}

/// A constant float that does not fit its integer wraps round, as it does at run time. clang would leave poison.
inline void wrapFloat(ASTContext &ast, Expr &expression) {
  auto *cast = dyn_cast<CastExpr>(&expression);
  if (cast && cast->getCastKind() == CK_FloatingToIntegral && ast.getIntWidth(cast->getType()) < 64 && cast->getSubExpr()->isEvaluatable(ast)) {
    cast->setSubExpr(convert(ast, cast->getSubExpr(), ast.LongLongTy, CK_FloatingToIntegral));
    cast->setCastKind(CK_IntegralCast);
  }
}

/// The type of an integer `operand` before the usual conversions. In avr-gcc's C, a bit-field has one of its own width.
inline QualType ownType(ASTContext &ast, Expr *operand) {
  operand = operand->IgnoreParens();
  if (auto *cast = dyn_cast<ImplicitCastExpr>(operand); cast && cast->getCastKind() == CK_IntegralCast)
    return ownType(ast, cast->getSubExpr());
  QualType type = operand->getType();
  FieldDecl *field = operand->getSourceBitField();
  if (!field || field->getBitWidthValue() == ast.getIntWidth(type))
    return type;
  return ast.getBitIntType(type->isUnsignedIntegerOrEnumerationType(), field->getBitWidthValue());
}

/// What stands for `expression` of C: the same, or its form in the width of a bit-field that is wider than an `int`.
inline Expr *inFieldWidth(ASTContext &ast, Expr *expression) {
  auto *binary = dyn_cast<BinaryOperator>(expression);
  auto *unary = dyn_cast<UnaryOperator>(expression);
  if (binary ? binary->isAssignmentOp() || binary->isLogicalOp() || binary->isCommaOp() : !unary || !llvm::is_contained({UO_Minus, UO_Not}, unary->getOpcode()))
    return expression;
  auto operands = llvm::make_range(expression->child_begin(), std::next(expression->child_begin(), binary && !binary->isShiftOp() ? 2 : 1));
  QualType wide = cast<Expr>(*operands.begin())->getType(), common = ast.IntTy;
  auto rank = [&](QualType type) { return 2 * ast.getIntWidth(type) + type->isUnsignedIntegerOrEnumerationType(); };
  for (Stmt *operand : operands) {
    if (!cast<Expr>(operand)->getType()->isIntegerType())
      return expression;
    if (QualType own = ownType(ast, cast<Expr>(operand)); rank(own) > rank(common))
      common = own;
  }
  if (!common->isBitIntType() || ast.getIntWidth(common) >= ast.getIntWidth(wide))
    return expression;
  for (Stmt *&operand : operands)
    operand = convert(ast, cast<Expr>(operand), common);
  if (binary && binary->isComparisonOp())
    return expression;
  expression->setType(common);
  return convert(ast, expression, wide);
}

/// Changes `expression` in place, if it is one of these.
inline void mend(ASTContext &ast, Expr &expression) {
  if (auto *step = dyn_cast<UnaryOperator>(&expression); step && step->isIncrementDecrementOp())
    step->setCanOverflow(step->canOverflow() && !step->getType()->isSpecificBuiltinType(BuiltinType::Short));
  if (auto *shift = dyn_cast<BinaryOperator>(&expression); shift && (shift->isShiftOp() || shift->isShiftAssignOp()))
    boundShift(ast, *shift);
  if (auto *member = dyn_cast<MemberExpr>(&expression); member && member->isLValue() && member->getType().isVolatileQualified())
    if (auto *field = dyn_cast<FieldDecl>(member->getMemberDecl()); field && field->isBitField() && !field->getParent()->isImplicit())
      isolate(ast, *member, *field);
}

} // namespace mi
