// Works out calls of <math.h> in the initialisers of static and `constexpr` variables, as avr-gcc does.
#pragma once

#include "attributes.h"

#include "clang/Basic/DiagnosticSema.h"

namespace mi {

extern "C" [[gnu::visibility("hidden")]] bool mi_dialect_calculate(Text function, Slice<double> arguments, double &result);

extern "C" [[gnu::visibility("hidden")]] bool mi_dialect_needs_attribute(Text source);

/// Holds back clang's errors about initialisers that are not constant, until the calls in them are worked out.
/// Also makes an error of an attribute that comes after its definition, which avr-gcc obeys and clang drops.
struct DeferredErrors {
  static constexpr unsigned Kinds[] = {diag::err_init_element_not_constant, diag::err_constexpr_var_requires_const_init,
                                       diag::warn_attribute_precede_definition};
  /// Each error, with its notes.
  static inline std::vector<std::vector<StoredDiagnostic>> *held;
  static inline bool isHolding;

  static void start(DiagnosticsEngine &diagnostics) {
    held = new std::remove_pointer_t<decltype(held)>;
    for (unsigned kind : Kinds)
      diagnostics.setSeverity(kind, diag::Severity::Remark, {});
    override<handle>(diagnostics.getClient(), &DiagnosticConsumer::HandleDiagnostic);
  }

  static void handle(DiagnosticConsumer *self, DiagnosticsEngine::Level level, const Diagnostic &message) {
    if (level != DiagnosticsEngine::Note && (isHolding = level == DiagnosticsEngine::Remark && llvm::is_contained(Kinds, message.getID())))
      held->emplace_back();
    if (isHolding)
      held->back().emplace_back(level, message);
    else
      original<handle>(self, level, message);
  }

  static void withdraw(const SourceManager &sources, SourceRange range) {
    CharSourceRange written = sources.getExpansionRange(range);
    llvm::erase_if(*held, [&](auto &error) { return sources.isPointWithin(sources.getExpansionLoc(error[0].getLocation()), written.getBegin(), written.getEnd()); });
    isHolding = false;
  }

  static void report(ASTContext &ast) {
    for (auto &error : std::exchange(*held, {})) {
      if (error[0].getID() == diag::warn_attribute_precede_definition &&
          !mi_dialect_needs_attribute(StringRef(error[0].getLocation().getSpellingLoc().getCharacterData())))
        continue;
      refuse(ast, error[0].getLocation(), error[0].getMessage());
      for (const StoredDiagnostic &note : llvm::drop_begin(error))
        ast.getDiagnostics().Report(note);
    }
  }
};

inline bool isMathematical(const CallExpr &call) { return call.getBuiltinCallee() && call.getType()->isRealType(); }

/// A call of a `constexpr` function that is being worked out, with constants for its arguments.
struct Frame {
  const FunctionDecl *function = nullptr;
  SmallVector<const Expr *> arguments;

  bool evaluate(ASTContext &ast, const Expr &expression, APValue &value) const {
    if (function)
      return expression.EvaluateWithSubstitution(value, ast, function, arguments);
    Expr::EvalResult result;
    bool isKnown = expression.EvaluateAsRValue(result, ast) && !result.HasSideEffects;
    return value = result.Val, isKnown;
  }

  /// The value of `expression` as a literal, if it is a number that is known.
  Expr *literal(ASTContext &ast, const Expr &expression) const {
    APValue value;
    if (!expression.isPRValue() || !evaluate(ast, expression, value))
      return nullptr;
    if (value.isInt())
      return IntegerLiteral::Create(ast, value.getInt(), expression.getType(), expression.getExprLoc());
    return value.isFloat() ? FloatingLiteral::Create(ast, value.getFloat(), false, expression.getType(), expression.getExprLoc()) : nullptr;
  }
};

inline Expr *calculate(ASTContext &ast, CallExpr &call, const Frame &frame) {
  SmallVector<double> arguments;
  for (Expr *argument : call.arguments()) {
    APValue value;
    if (!frame.evaluate(ast, *argument, value) || !(value.isFloat() || value.isInt()))
      return nullptr;
    arguments.push_back(value.isFloat() ? value.getFloat().convertToDouble() : value.getInt().getExtValue());
  }
  double result;
  if (!mi_dialect_calculate(call.getDirectCallee()->getName(), arguments, result))
    return nullptr;
  QualType type = call.getType();
  if (type->isIntegerType())
    return IntegerLiteral::Create(ast, llvm::APIntOps::RoundDoubleToAPInt(result, ast.getIntWidth(type)), type, call.getExprLoc());
  llvm::APFloat value(result);
  bool isInexact;
  value.convert(ast.getFloatTypeSemantics(type), llvm::APFloat::rmNearestTiesToEven, &isInexact);
  return FloatingLiteral::Create(ast, value, !isInexact, type, call.getExprLoc());
}

/// The places where calls have become their values, each with its call.
using Folded = SmallVector<std::pair<Stmt **, Stmt *>>;

inline void foldCalls(ASTContext &ast, Stmt *&statement, const Frame &frame, Folded &folded);

/// The value of a call of a `constexpr` function that needs <math.h>. Its body must be one `return` that changes nothing.
inline Expr *expand(ASTContext &ast, CallExpr &call, const Frame &caller) {
  FunctionDecl *callee = call.getDirectCallee() ? call.getDirectCallee()->getDefinition() : nullptr;
  auto *body = dyn_cast_or_null<CompoundStmt>(callee && callee->isConstexpr() ? callee->getBody() : nullptr);
  auto *result = dyn_cast_or_null<ReturnStmt>(body && body->size() == 1 ? body->body_front() : nullptr);
  if (!result || !result->getRetValue() || result->getRetValue()->HasSideEffects(ast, /*IncludePossibleEffects=*/false) ||
      !call.getType()->isRealType() || call.getNumArgs() != callee->getNumParams() || caller.literal(ast, call))
    return nullptr;
  Frame frame{callee, {}};
  for (Expr *argument : call.arguments())
    if (!frame.arguments.emplace_back(caller.literal(ast, *argument)))
      return nullptr;
  // For now the body has the values of this one call in it, so no recursion may run it.
  ConstexprSpecKind kind = callee->getConstexprKind();
  callee->setConstexprKind(ConstexprSpecKind::Unspecified);
  Folded folded;
  foldCalls(ast, *result->children().begin(), frame, folded);
  Expr *value = frame.literal(ast, *result->getRetValue());
  for (auto [place, original] : llvm::reverse(folded))
    *place = original;
  callee->setConstexprKind(kind);
  return value;
}

inline void foldCalls(ASTContext &ast, Stmt *&statement, const Frame &frame, Folded &folded) {
  if (!statement || isa<LambdaExpr, UnaryExprOrTypeTraitExpr>(statement))
    return;
  for (Stmt *&child : statement->children())
    foldCalls(ast, child, frame, folded);
  auto *call = dyn_cast<CallExpr>(statement);
  if (Expr *value = !call ? nullptr : isMathematical(*call) ? calculate(ast, *call, frame) : expand(ast, *call, frame))
    folded.emplace_back(&statement, std::exchange(statement, value));
}

/// Folds what it can. A variable in program memory must then be constant, since start-up code cannot store it.
inline void foldInitialiser(ASTContext &ast, VarDecl &variable) {
  if (!variable.hasInit() || !(variable.hasGlobalStorage() || variable.isConstexpr()) || variable.getInit()->isInstantiationDependent() ||
      variable.getType()->isDependentType() || variable.getInit()->containsErrors())
    return;
  SourceRange written = variable.getSourceRange();
  bool needsValue = ast.getLangOpts().CPlusPlus || variable.isConstexpr(), isReference = variable.getType()->isReferenceType();
  Folded folded;
  foldCalls(ast, *variable.getInitAddress(), {}, folded);
  if (!folded.empty()) {
    EvaluatedStmt *known = variable.ensureEvaluatedStmt();
    known->WasEvaluated = known->CheckedForICEInit = known->CheckedForSideEffects = false;
    SmallVector<PartialDiagnosticAt> notes;
    if (needsValue ? variable.checkForConstantInitialization(notes) : variable.getInit()->isConstantInitializer(ast, false))
      DeferredErrors::withdraw(ast.getSourceManager(), written);
  }
  const Expr *culprit = variable.getInit();
  if (auto *section = variable.getAttr<SectionAttr>(); needsValue && section && section->getName().starts_with(".progmem"))
    if (!variable.evaluateValue() && !variable.getInit()->isConstantInitializer(ast, isReference, &culprit))
      refuse(ast, culprit->getExprLoc(), "a variable in program memory must have a value that is known while compiling");
}

} // namespace mi
