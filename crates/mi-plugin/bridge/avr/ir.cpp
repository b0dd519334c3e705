// Calls Rust's passes on LLVM IR from both pass managers, and supplies what LLVM's C interface lacks.
#include "far_pointers.h"
#include "mi/override.h"
#include "mi/slice.h"

#include "llvm/Analysis/ConstantFolding.h"
#include "llvm/Analysis/InstructionSimplify.h"
#include "llvm/Analysis/Utils/Local.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/CodeGen/TargetLowering.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Operator.h"
#include "llvm/IR/ReplaceConstant.h"
#include "llvm/Pass.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/KnownBits.h"
#include "llvm/Support/Process.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/Transforms/Utils/LoopRotationUtils.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"

#include <numeric>

using namespace llvm;

namespace mi {

/// `Point` of `src/avr/mod.rs`.
enum class Point : uint8_t { Start, Simplified, Inlined, Optimized, Generation, Selection };

#pragma GCC visibility push(hidden)
extern "C" {
bool mi_ir_point(Text triple, Text pass, Point &point);
void mi_appraise(Function &function, Module &module, const TargetMachine &machine);
void mi_follow_pass(Text pass, const Function &function, const Module &module, const TargetMachine &machine);
bool mi_should_rotate(BasicBlock &header, BasicBlock &entry, Module &module, const TargetMachine &machine);
void mi_run_ir(Point point, Module &module, const TargetMachine &machine, Text cpu);
}
#pragma GCC visibility pop

namespace {

/// Selection has no type of 24 bits.
MVT pointerType(const TargetLowering *, const DataLayout &layout, uint32_t space) {
  return isFar(space) ? MVT::i32 : MVT::getIntegerVT(layout.getPointerSizeInBits(space));
}

MVT storedPointerType(const TargetLowering *self, const DataLayout &layout, uint32_t space) { return pointerType(self, layout, space); }

void runIr(Point point, Module &module, const TargetMachine &machine) {
  if ((point == Point::Start || point == Point::Generation) && !module.empty()) {
    const TargetLowering *lowering = machine.getSubtargetImpl(*module.begin())->getTargetLowering();
    override<pointerType>(lowering, &TargetLowering::getPointerTy);
    override<storedPointerType>(lowering, &TargetLowering::getPointerMemTy);
  }
  if (point == Point::Start || point == Point::Generation)
    allowFarPointers(module);
  mi_run_ir(point, module, machine, machine.getTargetCPU());
}

struct IrStage : PassInfoMixin<IrStage> {
  Point point;
  const TargetMachine &machine;

  PreservedAnalyses run(Module &module, ModuleAnalysisManager &) {
    runIr(point, module, machine);
    return PreservedAnalyses::none();
  }
  static bool isRequired() { return true; }
};

/// Sees each function once it is simplified, and before the inliner looks at its callers.
struct Appraisal : PassInfoMixin<Appraisal> {
  const TargetMachine &machine;

  PreservedAnalyses run(Function &function, FunctionAnalysisManager &) {
    mi_appraise(function, *function.getParent(), machine);
    return PreservedAnalyses::all();
  }
};

/// Rotates the loops that `src/avr/optimize/rotation.rs` picks.
struct Rotation : PassInfoMixin<Rotation> {
  const TargetMachine &machine;

  PreservedAnalyses run(Loop &loop, LoopAnalysisManager &, LoopStandardAnalysisResults &known, LPMUpdater &) {
    BasicBlock *header = loop.getHeader(), *entry = loop.getLoopPreheader();
    bool isRotated = entry && mi_should_rotate(*header, *entry, *header->getModule(), machine) &&
                     LoopRotation(&loop, &known.LI, &known.TTI, &known.AC, &known.DT, &known.SE, nullptr, getBestSimplifyQuery(known, header->getDataLayout()),
                                  /*RotationOnly=*/true, /*Threshold=*/~0u, /*IsUtilMode=*/false);
    return isRotated ? getLoopPassPreservedAnalyses() : PreservedAnalyses::all();
  }
};

struct LegacyIrStage : ModulePass {
  static inline char ID;
  Point point;
  const TargetMachine &machine;
  LegacyIrStage(Point point, const TargetMachine &machine) : ModulePass(ID), point(point), machine(machine) {}

  StringRef getPassName() const override { return "mi-plugin passes on IR"; }
  // LLVM's printer writes the module's own assembly before any pass runs, so the first point cannot wait.
  bool doInitialization(Module &module) override { return runIf(point == Point::Generation, module); }
  bool runOnModule(Module &module) override { return runIf(point != Point::Generation, module); }

  bool runIf(bool isDue, Module &module) {
    if (isDue)
      runIr(point, module, machine);
    return isDue;
  }
};

} // namespace

void addIrStage(legacy::PassManagerBase &manager, const TargetMachine &machine, StringRef next) {
  if (Point point{}; mi_ir_point(machine.getTargetTriple().str(), next, point))
    manager.add(new LegacyIrStage(point, machine));
}

extern "C" {
void mi_builder_triple(const PassBuilder &builder, Text &triple) {
  triple = builder.TM ? Text(builder.TM->getTargetTriple().str()) : Text();
}

void mi_add_ir_stages(PassBuilder &builder) {
  auto at = [machine = builder.TM](Point point) {
    return [=](ModulePassManager &manager, auto...) { manager.addPass(IrStage{{}, point, *machine}); };
  };
  builder.registerPipelineStartEPCallback(at(Point::Start));
  builder.registerPipelineEarlySimplificationEPCallback(at(Point::Simplified));
  builder.registerFullLinkTimeOptimizationEarlyEPCallback(at(Point::Simplified));
  builder.registerPeepholeEPCallback([machine = builder.TM](FunctionPassManager &manager, OptimizationLevel level) {
    if (level.isOptimizingForSize())
      manager.addPass(createFunctionToLoopPassAdaptor(Rotation{{}, *machine}));
  });
  builder.registerOptimizerEarlyEPCallback(at(Point::Inlined));
  builder.registerCGSCCOptimizerLateEPCallback([machine = builder.TM](CGSCCPassManager &manager, OptimizationLevel) {
    manager.addPass(createCGSCCToFunctionPassAdaptor(Appraisal{{}, *machine}));
  });
  builder.registerOptimizerLastEPCallback(at(Point::Optimized));
  builder.registerFullLinkTimeOptimizationLastEPCallback(at(Point::Optimized));
  // No extension point lies between the passes that find an unset variable and those that draw conclusions from it.
  if (PassInstrumentationCallbacks *callbacks = builder.getPassInstrumentationCallbacks())
    callbacks->registerAfterPassCallback([machine = builder.TM](StringRef pass, Any unit, const PreservedAnalyses &kept) {
      if (auto *function = any_cast<const Function *>(&unit); function && !kept.areAllPreserved())
        mi_follow_pass(pass, **function, *(*function)->getParent(), *machine);
    });
}

/// A host that runs LLVM in its own process can recover from this.
void mi_give_up() { sys::Process::Exit(1); }

void mi_set_default(Text name, Text value) {
  StringRef key(name.data, name.size);
  if (cl::Option *option = cl::getRegisteredOptions().lookup(key); option && !option->getNumOccurrences())
    option->addOccurrence(0, key, StringRef(value.data, value.size));
}

bool mi_swap_flag(Text name, bool value) {
  cl::Option *option = cl::getRegisteredOptions().lookup(StringRef(name.data, name.size));
  require(option && option->getValueExpectedFlag() == cl::ValueOptional, "a switch is missing");
  return std::exchange(static_cast<cl::opt<bool> *>(option)->getValue(), value);
}

void mi_diagnose(Value &at, Text message, bool isError) {
  auto *inst = dyn_cast<Instruction>(&at);
  const Function &function = inst ? *inst->getFunction() : cast<Function>(at);
  StringRef text(message.data, message.size);
  DiagnosticSeverity severity = isError ? DS_Error : DS_Warning;
  if (inst && inst->getMetadata("srcloc"))
    at.getContext().diagnose(DiagnosticInfoInlineAsm(*inst, text, severity));
  else
    at.getContext().diagnose(DiagnosticInfoUnsupported(function, text, inst ? inst->getDebugLoc() : DebugLoc(), severity));
}

Value *mi_fold(Value &value, const Module &module) {
  auto *expression = dyn_cast<ConstantExpr>(&value);
  return expression ? ConstantFoldConstant(expression, module.getDataLayout()) : &value;
}

void mi_keep(GlobalValue &global) { appendToCompilerUsed(*global.getParent(), &global); }

void mi_clear_flag(Module &module, Text name) {
  module.setModuleFlag(Module::Error, StringRef(name.data, name.size), uint32_t(0));
}

Constant *mi_read_constant(Constant &constant, Module &module, Type &type, int64_t offset) {
  return ConstantFoldLoadFromConst(&constant, &type, APInt(64, offset, /*isSigned=*/true), module.getDataLayout());
}

void mi_expand_users(Constant &constant) {
  convertUsersOfConstantsToInstructions(&constant, nullptr, /*RemoveDeadConstants=*/false, /*IncludeSelf=*/isa<ConstantExpr>(constant));
}

Value *mi_strip_offsets(Value &pointer, Module &module, int64_t &offset) {
  APInt bytes(module.getDataLayout().getIndexTypeSizeInBits(pointer.getType()), 0);
  Value *base = pointer.stripAndAccumulateConstantOffsets(module.getDataLayout(), bytes, /*AllowNonInbounds=*/true);
  offset = bytes.getSExtValue();
  return base;
}

bool mi_steps(Value &value, Module &module, int64_t &offset, uint64_t &stride) {
  auto *address = dyn_cast<GEPOperator>(&value);
  SmallMapVector<Value *, APInt, 4> indices;
  APInt bytes(16, 0);
  if (!address || !address->getType()->isPointerTy() || !address->collectOffset(module.getDataLayout(), 16, indices, bytes))
    return false;
  offset = bytes.getSExtValue();
  for (auto &[index, scale] : indices)
    stride = std::gcd(stride, scale.abs().getZExtValue() << computeKnownBits(index, module.getDataLayout()).countMinTrailingZeros() % 16);
  return true;
}

Value *mi_write_offset(GetElementPtrInst &address) {
  IRBuilder<> builder(&address);
  return emitGEPOffset(&builder, address.getDataLayout(), &address);
}

Value *mi_underlying_object(Value &pointer) { return getUnderlyingObject(&pointer); }

uint64_t mi_possible_ones(Value &value, Module &module) { return computeKnownBits(&value, module.getDataLayout()).getMaxValue().getLimitedValue(); }

void mi_move_variable_last(GlobalVariable &variable) {
  Module &module = *variable.getParent();
  module.removeGlobalVariable(&variable);
  module.insertGlobalVariable(&variable);
}

void mi_replace_initializer(GlobalVariable &variable, Constant &value) { variable.replaceInitializer(&value); }

void mi_set_variable_attribute(GlobalVariable &variable, Text name, Text value) {
  variable.addAttribute(StringRef(name.data, name.size), StringRef(value.data, value.size));
}

bool mi_attribute_number(GlobalObject &global, Text name, uint32_t &number) {
  StringRef key(name.data, name.size);
  auto *function = dyn_cast<Function>(&global);
  Attribute attribute = function ? function->getFnAttribute(key) : cast<GlobalVariable>(global).getAttribute(key);
  return attribute.isValid() && !attribute.getValueAsString().getAsInteger(10, number);
}

/// Replaces the uses in code and in data by an expression that has the constant in it.
void mi_offset_uses(GlobalVariable &variable, Constant &offset) {
  auto *standIn = new GlobalVariable(*variable.getParent(), variable.getValueType(), true, GlobalValue::ExternalLinkage, nullptr);
  variable.replaceAllUsesWith(standIn);
  standIn->replaceAllUsesWith(ConstantExpr::getGetElementPtr(Type::getInt8Ty(variable.getContext()), &variable, &offset));
  standIn->eraseFromParent();
}

void mi_drop_references(Instruction &inst) { inst.dropAllReferences(); }

void mi_remove_incoming(BasicBlock &block, BasicBlock &from) {
  for (PHINode &phi : block.phis())
    if (int index = phi.getBasicBlockIndex(&from); index >= 0)
      phi.removeIncomingValue(index, /*DeletePHIIfEmpty=*/false);
}

BasicBlock *mi_split_block(Instruction &before) { return before.getParent()->splitBasicBlock(&before); }

GlobalVariable *mi_copy_variable(GlobalVariable &old, uint32_t space) {
  auto *copy = new GlobalVariable(*old.getParent(), old.getValueType(), old.isConstant(), old.getLinkage(),
                                  old.hasInitializer() ? old.getInitializer() : nullptr, "", &old,
                                  old.getThreadLocalMode(), space);
  copy->copyAttributesFrom(&old);
  copy->copyMetadata(&old, 0);
  copy->setComdat(old.getComdat());
  copy->takeName(&old);
  return copy;
}
}

} // namespace mi
