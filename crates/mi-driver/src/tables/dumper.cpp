// Prints the opcodes of the LLVM that it is linked with, as JSON. Usage: dumper NAME TRIPLE [NAME TRIPLE]...
// It keeps to the MC layer, which changes least from one version to the next.
#include "llvm/Config/llvm-config.h"
#include "llvm/MC/MCInstrInfo.h"
#include "llvm/MC/MCRegisterInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/TargetParser/Triple.h"

using namespace llvm;

static json::Array traits(const MCInstrDesc &desc) {
  const std::pair<const char *, bool> all[] = {
      {"PRE_ISEL", desc.isPreISelOpcode()},   {"VARIADIC", desc.isVariadic()},
      {"OPTIONAL_DEF", desc.hasOptionalDef()}, {"PSEUDO", desc.isPseudo()},
      {"META", desc.isMetaInstruction()},     {"RETURN", desc.isReturn()},
      {"CALL", desc.isCall()},                {"BARRIER", desc.isBarrier()},
      {"TERMINATOR", desc.isTerminator()},    {"BRANCH", desc.isBranch()},
      {"INDIRECT_BRANCH", desc.isIndirectBranch()}, {"MAY_LOAD", desc.mayLoad()},
      {"MAY_STORE", desc.mayStore()},         {"MAY_RAISE_FP_EXCEPTION", desc.mayRaiseFPException()},
      {"PREDICABLE", desc.isPredicable()},    {"SIDE_EFFECTS", desc.hasUnmodeledSideEffects()},
      {"VARIADIC_DEFS", desc.variadicOpsAreDefs()}};
  json::Array names;
  for (auto [name, holds] : all)
    if (holds)
      names.push_back(name);
  return names;
}

static json::Array opcodes(const MCInstrInfo &info, const MCRegisterInfo &registers) {
  auto names = [&](ArrayRef<MCPhysReg> list) {
    json::Array array;
    for (MCPhysReg reg : list)
      array.push_back(StringRef(registers.getName(reg)).lower());
    return array;
  };
  json::Array rows;
  for (unsigned opcode = 0; opcode < info.getNumOpcodes(); ++opcode) {
    const MCInstrDesc &desc = info.get(opcode);
    json::Array operands;
    for (unsigned index = 0; index < desc.getNumOperands(); ++index) {
      const MCOperandInfo &operand = desc.operands()[index];
      json::Object row;
      // The lowest flag says that the class is looked up by mode, and has no one name.
      if (operand.Flags & 1)
        row["class"] = "";
      else if (operand.RegClass >= 0)
        row["class"] = StringRef(registers.getRegClassName(&registers.getRegClass(operand.RegClass))).lower();
      if (int tie = desc.getOperandConstraint(index, MCOI::TIED_TO); tie >= 0)
        row["tied_to"] = tie;
      if (operand.isPredicate())
        row["predicate"] = true;
      if (operand.isOptionalDef())
        row["optional_def"] = true;
      operands.push_back(std::move(row));
    }
    rows.push_back(json::Object{{"name", info.getName(opcode).str()},
                                {"defs", desc.getNumDefs()},
                                {"traits", traits(desc)},
                                {"operands", std::move(operands)},
                                {"implicit_defs", names(desc.implicit_defs())},
                                {"implicit_uses", names(desc.implicit_uses())}});
  }
  return rows;
}

int main(int count, char **arguments) {
  InitializeAllTargetInfos();
  InitializeAllTargetMCs();
  json::Object targets;
  for (int index = 1; index + 1 < count; index += 2) {
#if LLVM_VERSION_MAJOR >= 22
    Triple triple(arguments[index + 1]);
#else
    std::string triple(arguments[index + 1]);
#endif
    std::string error;
    if (const Target *target = TargetRegistry::lookupTarget(triple, error))
      targets[arguments[index]] = opcodes(*target->createMCInstrInfo(), *target->createMCRegInfo(triple));
  }
  outs() << json::Value(json::Object{{"llvm", LLVM_VERSION_MAJOR}, {"targets", std::move(targets)}}) << "\n";
}
