// LLVM's scalar evolution, for `src/bridge/ir/evolution.rs`.
#include "llvm/Analysis/AssumptionCache.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ScalarEvolutionExpressions.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/ScalarEvolutionExpander.h"

using namespace llvm;

namespace mi {

struct Evolution {
  TargetLibraryInfoImpl libraries;
  TargetLibraryInfo library{libraries};
  AssumptionCache assumptions;
  DominatorTree dominators;
  LoopInfo loops{dominators};
  ScalarEvolution scalars;

  explicit Evolution(Function &function)
      : libraries(function.getParent()->getTargetTriple()), assumptions(function), dominators(function),
        scalars(function, library, assumptions, dominators, loops) {}

  const SCEVAddRecExpr *recurrence(Value &value) { return dyn_cast<SCEVAddRecExpr>(scalars.getSCEV(&value)); }
};

extern "C" {
Evolution *mi_evolution_open(Function &function) { return new Evolution(function); }

void mi_evolution_close(Evolution *self) { delete self; }

uint64_t mi_evolution_maximum(Evolution &self, Value &value) {
  return self.scalars.getUnsignedRangeMax(self.scalars.getSCEV(&value)).getLimitedValue();
}

int64_t mi_evolution_step(Evolution &self, Value &value, BasicBlock &header) {
  const SCEVAddRecExpr *recurrence = self.recurrence(value);
  if (!recurrence || recurrence->getLoop()->getHeader() != &header)
    return 0;
  auto *step = dyn_cast<SCEVConstant>(recurrence->getStepRecurrence(self.scalars));
  return step ? step->getAPInt().trySExtValue().value_or(0) : 0;
}

bool mi_evolution_distance(Evolution &self, Value &from, Value &to, int64_t &bytes) {
  auto *distance = dyn_cast<SCEVConstant>(self.scalars.getMinusSCEV(self.scalars.getSCEV(&to), self.scalars.getSCEV(&from)));
  if (distance)
    bytes = distance->getAPInt().sextOrTrunc(64).getSExtValue();
  return distance;
}

Value *mi_evolution_first(Evolution &self, Value &value, Instruction &before) {
  const SCEVAddRecExpr *recurrence = self.recurrence(value);
  SCEVExpander expander(self.scalars, "first", /*PreserveLCSSA=*/false);
  auto isIrregular = [](const SCEV *part) {
    auto *outer = dyn_cast<SCEVAddRecExpr>(part);
    return outer && !outer->getLoop()->isLoopSimplifyForm();
  };
  if (!recurrence || SCEVExprContains(recurrence->getStart(), isIrregular) ||
      !expander.isSafeToExpandAt(recurrence->getStart(), &before))
    return nullptr;
  // An outer loop's share is then added up round by round, and not multiplied.
  expander.disableCanonicalMode();
  return expander.expandCodeFor(recurrence->getStart(), value.getType(), &before);
}
}

} // namespace mi
