// Evaluates operands in avr-gcc's order where the language leaves it open: a call's last argument comes first.
#pragma once

#include "clang/AST/ASTContext.h"
#include "clang/AST/ExprCXX.h"
#include "clang/Basic/Builtins.h"

namespace mi {
using namespace clang;

class Sequence {
public:
  /// What stands for `expression`: the same, or a form that works its operands out first.
  static Expr *reorder(ASTContext &ast, Expr *expression) {
    Sequence sequence(ast);
    if (BinaryOperator *assignment = volatileAssignment(expression))
      return sequence.valueOf(*assignment);
    if (auto *call = dyn_cast<CallExpr>(expression))
      sequence.addOperands(*call);
    else if (auto *construction = dyn_cast<CXXConstructExpr>(expression); construction && !construction->isListInitialization())
      sequence.addBackwards({construction->getArgs(), construction->getNumArgs()});
    else if (auto *assignment = dyn_cast<BinaryOperator>(expression); assignment && assignment->getOpcode() == BO_Assign)
      sequence.addOperands(*assignment);
    return sequence.before(expression);
  }

  /// The call that is all of an assignment's value. Its arguments come before the place, and the place before it.
  static CallExpr *assignedCall(ASTContext &ast, Stmt *statement) {
    auto *assignment = dyn_cast<BinaryOperator>(statement);
    if (!assignment || assignment->getOpcode() != BO_Assign || ast.getLangOpts().CPlusPlus17)
      return nullptr;
    Expr *place = assignment->getLHS();
    auto *call = dyn_cast<CallExpr>(assignment->getRHS()->IgnoreParens());
    bool isPlain = place->getObjectKind() == OK_Ordinary && place->getType()->isScalarType();
    return call && isPlain && call->HasSideEffects(ast) && (place->HasSideEffects(ast) || readsVariable(place)) ? call : nullptr;
  }

private:
  explicit Sequence(ASTContext &ast) : ast(ast) {}

  /// The assignment to a volatile scalar whose value `expression` is, which clang's C++ would read back.
  static BinaryOperator *volatileAssignment(Expr *expression) {
    auto *read = dyn_cast<ImplicitCastExpr>(expression);
    auto *assignment = read && read->getCastKind() == CK_LValueToRValue ? dyn_cast<BinaryOperator>(read->getSubExpr()->IgnoreParens()) : nullptr;
    bool isPlain = assignment && assignment->getOpcode() == BO_Assign && assignment->getObjectKind() == OK_Ordinary;
    return isPlain && assignment->getType().isVolatileQualified() && assignment->getType()->isScalarType() ? assignment : nullptr;
  }

  /// A form that makes `assignment`, and gives the value that it has stored.
  Expr *valueOf(BinaryOperator &assignment) {
    Expr *value = bind(assignment.getRHS());
    assignment.setRHS(value);
    return inTurn({value, &assignment}, 0);
  }

  /// What stands for `value` once a step has worked it out.
  Expr *bind(Expr *value) { return new (ast) OpaqueValueExpr(value->getExprLoc(), value->getType(), value->getValueKind(), value->getObjectKind(), value); }

  /// A form that takes `steps`, and gives the value of the one at `result`.
  Expr *inTurn(ArrayRef<Expr *> steps, unsigned result) {
    // The written form must have no children, or each walk would take twice as long for each level.
    auto *written = new (ast) OpaqueValueExpr(steps[result]->getExprLoc(), steps[result]->getType(), steps[result]->getValueKind());
    return PseudoObjectExpr::Create(ast, written, steps, result);
  }

  /// Whether working it out reads a variable that a call may change.
  static bool readsVariable(const Stmt *statement) {
    auto *read = dyn_cast_or_null<ImplicitCastExpr>(statement);
    if (read && read->getCastKind() == CK_LValueToRValue && !read->getSubExpr()->getType().isConstQualified()) {
      auto *name = dyn_cast<DeclRefExpr>(read->getSubExpr()->IgnoreParens());
      auto *variable = name ? dyn_cast<VarDecl>(name->getDecl()) : nullptr;
      return !variable || variable->hasGlobalStorage();
    }
    return statement && llvm::any_of(statement->children(), readsVariable);
  }

  void add(Expr *&operand) {
    QualType type = operand->getType();
    // An object with a constructor of its own cannot be moved to its parameter later.
    bool canWait = operand->isGLValue() ? operand->getObjectKind() == OK_Ordinary && !type->isFunctionType()
                                        : type->isScalarType() || (type->isRecordType() && type.isTriviallyCopyableType(ast));
    if (canWait && (operand->HasSideEffects(ast) || !operand->isEvaluatable(ast)))
      operands.push_back(&operand);
  }

  void addBackwards(MutableArrayRef<Expr *> arguments) {
    for (Expr *&argument : llvm::reverse(arguments))
      add(argument);
  }

  void addOperands(CallExpr &call) {
    MutableArrayRef<Expr *> arguments(call.getArgs(), call.getNumArgs());
    if (unsigned builtin = call.getBuiltinCallee(); builtin && !ast.BuiltinInfo.isPredefinedLibFunction(builtin))
      return;
    if (auto *overloaded = dyn_cast<CXXOperatorCallExpr>(&call)) {
      OverloadedOperatorKind kind = overloaded->getOperator();
      if (overloaded->isAssignmentOp() || llvm::is_contained({OO_LessLess, OO_GreaterGreater, OO_AmpAmp, OO_PipePipe, OO_Comma, OO_ArrowStar}, kind) ||
          (kind == OO_Subscript && ast.getLangOpts().CPlusPlus17))
        return;
      if (kind == OO_Call)
        add(arguments.consume_front());
    } else if (auto *member = dyn_cast<MemberExpr>(call.getCallee()->IgnoreParens())) {
      if (member->getBase()->HasSideEffects(ast) || readsVariable(member->getBase()))
        add(reinterpret_cast<Expr *&>(*member->child_begin()));
    } else if (!call.getDirectCallee() && call.getCallee()->getType()->isPointerType()) {
      add(reinterpret_cast<Expr *&>(*call.child_begin()));
    }
    addBackwards(arguments);
  }

  void addOperands(BinaryOperator &assignment) {
    if (CallExpr *call = assignedCall(ast, &assignment)) {
      addOperands(*call);
      add(reinterpret_cast<Expr *&>(*assignment.child_begin()));
      hasCall = true;
    }
  }

  Expr *before(Expr *whole) {
    auto hasEffects = [&](Expr **operand) { return (*operand)->HasSideEffects(ast); };
    if (operands.empty() || (!hasCall && (operands.size() < 2 || llvm::none_of(operands, hasEffects))))
      return whole;
    SmallVector<Expr *> steps;
    for (Expr **operand : operands)
      steps.push_back(*operand = bind(*operand));
    steps.push_back(whole);
    return inTurn(steps, steps.size() - 1);
  }

  ASTContext &ast;
  SmallVector<Expr **> operands;
  bool hasCall = false;
};

} // namespace mi
