// LLVM's scalar evolution, for `src/bridge/ir/evolution.rs`.
#include "llvm/Analysis/AssumptionCache.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ScalarEvolutionExpressions.h"
#include "llvm/Analysis/InstructionSimplify.h"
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

bool mi_evolution_stays(Evolution &self, BasicBlock &exiting, BasicBlock &header, uint64_t &most, bool &isExact) {
  const Loop *loop = self.loops.getLoopFor(&exiting);
  if (!loop || loop->getHeader() != &header)
    return false;
  const SCEV *exact = self.scalars.getExitCount(loop, &exiting);
  isExact = isa<SCEVConstant>(exact);
  auto *bound = dyn_cast<SCEVConstant>(isExact ? exact : self.scalars.getExitCount(loop, &exiting, ScalarEvolution::ConstantMaximum));
  if (!bound || isa<SCEVCouldNotCompute>(exact) || bound->getAPInt().getActiveBits() > 32)
    return false;
  most = bound->getAPInt().getZExtValue();
  return true;
}

bool mi_evolution_distance(Evolution &self, Value &from, Value &to, int64_t &bytes) {
  auto *distance = dyn_cast<SCEVConstant>(self.scalars.getMinusSCEV(self.scalars.getSCEV(&to), self.scalars.getSCEV(&from)));
  if (distance)
    bytes = distance->getAPInt().sextOrTrunc(64).getSExtValue();
  return distance;
}

bool mi_evolution_precedes(Evolution &self, Instruction &first, Instruction &second) {
  return first.getParent() == second.getParent() ? first.comesBefore(&second) : self.dominators.dominates(first.getParent(), second.getParent());
}

bool mi_evolution_is_linear(Evolution &self, Value &value, BasicBlock &header) {
  const SCEVAddRecExpr *recurrence = self.recurrence(value);
  return recurrence && recurrence->isAffine() && recurrence->getLoop()->getHeader() == &header;
}

Value *mi_evolution_expand_step(Evolution &self, Value &value, Instruction &before) {
  const SCEVAddRecExpr *recurrence = self.recurrence(value);
  if (!recurrence)
    return nullptr;
  const SCEV *step = recurrence->getStepRecurrence(self.scalars);
  SCEVExpander expander(self.scalars, "step", /*PreserveLCSSA=*/false);
  if (self.scalars.containsAddRecurrence(step) || !expander.isSafeToExpandAt(step, &before))
    return nullptr;
  return expander.expandCodeFor(step, nullptr, &before);
}

Value *mi_simplify_unchecked(Instruction &inst) {
  inst.dropPoisonGeneratingFlags();
  return simplifyInstruction(&inst, SimplifyQuery(inst.getDataLayout()));
}
}

} // namespace mi
