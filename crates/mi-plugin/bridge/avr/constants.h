// Works out calls of <math.h> in the initialisers of static and `constexpr` variables, as avr-gcc does.
#pragma once

#include "attributes.h"

#include "clang/Basic/DiagnosticSema.h"

namespace mi {

extern "C" [[gnu::visibility("hidden")]] bool mi_dialect_calculate(Text function, Slice<double> arguments, double &result);

/// Holds back clang's errors about initialisers that are not constant, until the calls in them are worked out.
struct DeferredErrors {
  static constexpr unsigned Kinds[] = {diag::err_init_element_not_constant, diag::err_constexpr_var_requires_const_init};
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
      refuse(ast, error[0].getLocation(), error[0].getMessage());
      for (const StoredDiagnostic &note : llvm::drop_begin(error))
        ast.getDiagnostics().Report(note);
    }
  }
};

inline Expr *calculate(ASTContext &ast, CallExpr &call) {
  SmallVector<double> arguments;
  for (Expr *argument : call.arguments()) {
    Expr::EvalResult value;
    if (!argument->EvaluateAsRValue(value, ast) || value.HasSideEffects || !(value.Val.isFloat() || value.Val.isInt()))
      return nullptr;
    arguments.push_back(value.Val.isFloat() ? value.Val.getFloat().convertToDouble() : value.Val.getInt().getExtValue());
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

/// Whether it has replaced any call.
inline bool foldCalls(ASTContext &ast, Stmt *&statement) {
  if (!statement || isa<LambdaExpr, UnaryExprOrTypeTraitExpr>(statement))
    return false;
  bool hasChanged = false;
  for (Stmt *&child : statement->children())
    hasChanged |= foldCalls(ast, child);
  auto *call = dyn_cast<CallExpr>(statement);
  Expr *value = call && call->getBuiltinCallee() && call->getType()->isRealType() ? calculate(ast, *call) : nullptr;
  if (value)
    statement = value;
  return hasChanged || value;
}

/// Folds what it can. A variable in program memory must then be constant, since start-up code cannot store it.
inline void foldInitialiser(ASTContext &ast, VarDecl &variable) {
  if (!variable.hasInit() || !(variable.hasGlobalStorage() || variable.isConstexpr()) || variable.getInit()->isInstantiationDependent() ||
      variable.getType()->isDependentType() || variable.getInit()->containsErrors())
    return;
  SourceRange written = variable.getSourceRange();
  bool needsValue = ast.getLangOpts().CPlusPlus || variable.isConstexpr(), isReference = variable.getType()->isReferenceType();
  if (foldCalls(ast, *variable.getInitAddress())) {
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
