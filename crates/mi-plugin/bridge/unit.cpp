// All machine functions of a module at once, for passes that look across them or add to them.
#include "mirror.h"

#include "llvm/CodeGen/MachineFunctionPass.h"
#include "llvm/CodeGen/MachineModuleInfo.h"
#include "llvm/CodeGen/PseudoSourceValueManager.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/MCSymbol.h"
#include "llvm/Pass.h"
#include "llvm/Target/TargetMachine.h"

using namespace llvm;

namespace mi {

struct UnitMirror {
  Module &module;
  MachineModuleInfo &info;
  /// What `llvm.used` lists gets a section that nothing else can join.
  SmallVector<GlobalValue *> retained;
  std::deque<Mirror> mirrors;

  SectionKind section(const Function &function) const {
    const TargetMachine &machine = info.getTarget();
    if (function.hasSection())
      return SectionKind::Named;
    if (is_contained(retained, &function) || function.getSectionPrefix() ||
        machine.getBBSectionsType() != BasicBlockSection::None)
      return SectionKind::Unknown;
    if (!machine.getFunctionSections() && !function.hasComdat())
      return SectionKind::Common;
    return machine.getSeparateNamedSections() ? SectionKind::Unknown : SectionKind::Own;
  }
};

struct Pipeline;
#pragma GCC visibility push(hidden)
extern "C" void mi_pipeline_run_unit(Pipeline &pipeline, uint32_t stage, UnitMirror &unit, Text &error);
#pragma GCC visibility pop
// pipeline.cpp
void report(LLVMContext &context, Text error);
void discardBody(MachineFunction &function);

namespace {

/// LLVM expects to hold one machine function at a time, and reserves 10 KB in each that small ones never use.
class Trim : public MachineFunctionPass {
public:
  static inline char ID;
  Trim() : MachineFunctionPass(ID) {}

  StringRef getPassName() const override { return "mi-plugin frees spare memory"; }

  void getAnalysisUsage(AnalysisUsage &usage) const override {
    MachineFunctionPass::getAnalysisUsage(usage);
    usage.setPreservesAll();
  }

  bool runOnMachineFunction(MachineFunction &function) override {
    if (auto &entries = function.getPSVManager().GlobalCallEntries; entries.empty())
      entries.Map.shrink_and_clear();
    // A copy has no room to spare.
    auto &registers = function.getRegInfo().VRegInfo;
    registers = decltype(MachineRegisterInfo::VRegInfo)(registers);
    return false;
  }
};

/// LLVM takes every function up to this stage before it takes any further.
class UnitStage : public ModulePass {
public:
  static inline char ID;
  UnitStage(Pipeline &pipeline, uint32_t number) : ModulePass(ID), pipeline(pipeline), number(number) {}

  StringRef getPassName() const override { return "mi-plugin passes over the module"; }

  void getAnalysisUsage(AnalysisUsage &usage) const override {
    usage.addRequired<MachineModuleInfoWrapperPass>();
    usage.setPreservesAll();
  }

  bool runOnModule(Module &module) override {
    UnitMirror unit{module, getAnalysis<MachineModuleInfoWrapperPass>().getMMI(), {}, {}};
    collectUsedGlobalVariables(module, unit.retained, /*CompilerUsed=*/false);
    for (Function &function : module)
      if (MachineFunction *machine = unit.info.getMachineFunction(function); machine && !machine->empty())
        unit.mirrors.emplace_back(*machine, unit.info);
    Text error;
    mi_pipeline_run_unit(pipeline, number, unit, error);
    unit.mirrors.clear();
    if (error.size) {
      report(module.getContext(), error);
      for (Function &function : module)
        if (MachineFunction *machine = unit.info.getMachineFunction(function))
          discardBody(*machine);
    }
    return true;
  }

private:
  Pipeline &pipeline;
  uint32_t number;
};

} // namespace

void addUnitStage(legacy::PassManagerBase &manager, Pipeline &pipeline, uint32_t number) {
  manager.add(new Trim);
  manager.add(new UnitStage(pipeline, number));
}

extern "C" {
/// Null after the last function.
Mirror *mi_unit_function(UnitMirror &unit, size_t index, LinkageRecord &linkage) {
  if (index >= unit.mirrors.size())
    return nullptr;
  const MachineFunction &machine = unit.mirrors[index].function;
  const Function &function = machine.getFunction();
  bool hasHeader = function.hasPrefixData() || function.hasPrologueData() ||
                   function.hasFnAttribute("patchable-function-prefix") ||
                   function.hasFnAttribute("patchable-function-entry");
  uint64_t alignment = std::max(machine.getAlignment(), function.getAlign().valueOrOne()).value();
  linkage = {unit.section(function), function.isWeakForLinker(), function.hasComdat(),
             uint32_t(hasHeader ? 1 << 24 : alignment - 1)};
  return &unit.mirrors[index];
}

/// Null if the name is taken. `owner`, whose section the function joins, may be null.
Mirror *mi_unit_add(UnitMirror &unit, Text name, Slice<AttributeRecord> attributes, Mirror *owner) {
  auto text = [](Text text) { return StringRef(text.data, text.size); };
  if (unit.module.getNamedValue(text(name)))
    return nullptr;
  LLVMContext &context = unit.module.getContext();
  Function *function =
      Function::Create(FunctionType::get(Type::getVoidTy(context), false), GlobalValue::InternalLinkage,
                       unit.module.getDataLayout().getProgramAddressSpace(), text(name), &unit.module);
  new UnreachableInst(context, BasicBlock::Create(context, "", function));
  for (auto [key, value] : attributes)
    if (Attribute::AttrKind kind = Attribute::getAttrKindFromName(text(key)); Attribute::isEnumAttrKind(kind))
      function->addFnAttr(kind);
    else
      function->addFnAttr(text(key), text(value));
  if (owner) {
    // With the name spelt out on both, no option can give them two sections.
    Function &other = owner->function.getFunction();
    if (!other.hasSection())
      other.setSection((".text." + unit.info.getTarget().getSymbol(&other)->getName()).str());
    function->setSection(other.getSection());
    function->setComdat(other.getComdat());
  }
  MachineFunction &machine = unit.info.getOrCreateMachineFunction(*function);
  machine.getRegInfo().freezeReservedRegs();
  return &unit.mirrors.emplace_back(machine, unit.info);
}

void mi_unit_move_last(UnitMirror &unit, const Mirror &mirror) {
  auto &functions = unit.module.getFunctionList();
  functions.splice(functions.end(), functions, mirror.function.getFunction().getIterator());
}
}

} // namespace mi
