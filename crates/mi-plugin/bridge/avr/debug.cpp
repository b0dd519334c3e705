// Gives addresses in AVR's debug information four bytes, as avr-gcc does. With LLVM's two, gdb looks for variables in
// flash, and misreads GNU's line tables.
#include "mi/slice.h"

#include "llvm/CodeGen/AsmPrinter.h"
#include "llvm/CodeGen/AsmPrinterHandler.h"
#include "llvm/CodeGen/DIE.h"
#include "llvm/CodeGen/MachineModuleInfo.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/MCAsmInfo.h"
#include "llvm/MC/MCStreamer.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Target/TargetMachine.h"

#include <mutex>

// LLVM exports these, but installs no header for them.
namespace llvm {
class DwarfUnit {
public:
  DIE *getOrCreateTypeDIE(const MDNode *);
  void addUInt(DIEValueList &, dwarf::Attribute, std::optional<dwarf::Form>, uint64_t);
};
class DwarfCompileUnit : public DwarfUnit {};
class DwarfDebug {
public:
  DwarfCompileUnit &getOrCreateDwarfCompileUnit(const DICompileUnit *);
};
} // namespace llvm

using namespace llvm;

namespace mi {

#pragma GCC visibility push(hidden)
extern "C" bool mi_mends_debug_information(Text triple);
#pragma GCC visibility pop

namespace {

constexpr unsigned AddressBytes = 4, PointerBytes = 2;

/// A pointer type that states no size has that of an address. This runs just before LLVM writes the types.
struct PointerSizes : AsmPrinterHandler {
  AsmPrinter &printer;
  explicit PointerSizes(AsmPrinter &printer) : printer(printer) {}

  void beginFunction(const MachineFunction *) override {}
  void endFunction(const MachineFunction *) override {}
  void endModule() override {
    DebugInfoFinder finder;
    finder.processModule(*printer.MMI->getModule());
    auto hasTypes = [](const DICompileUnit *unit) { return unit->getEmissionKind() == DICompileUnit::FullDebug; };
    auto first = find_if(finder.compile_units(), hasTypes);
    if (!printer.getDwarfDebug() || first == finder.compile_units().end())
      return;
    using namespace dwarf;
    DwarfUnit &unit = printer.getDwarfDebug()->getOrCreateDwarfCompileUnit(*first);
    for (DIType *type : finder.types())
      if (is_contained({DW_TAG_pointer_type, DW_TAG_reference_type, DW_TAG_rvalue_reference_type}, type->getTag()))
        if (DIE *entry = unit.getOrCreateTypeDIE(type); entry && !entry->findAttribute(DW_AT_byte_size))
          unit.addUInt(*entry, DW_AT_byte_size, std::nullopt, PointerBytes);
  }
};

Target::AsmPrinterCtorTy original;

AsmPrinter *createPrinter(TargetMachine &machine, std::unique_ptr<MCStreamer> &&streamer) {
  const_cast<MCAsmInfo *>(machine.getMCAsmInfo())->CodePointerSize = AddressBytes;
  AsmPrinter *printer = original(machine, std::move(streamer));
  printer->addAsmPrinterHandler(std::make_unique<PointerSizes>(*printer));
  return printer;
}

} // namespace

/// Acts once LLVM has come to its pass `next`, and before it makes the printer.
void widenDebugAddresses(const TargetMachine &machine, StringRef next) {
  if (next != "finalize-isel" || !mi_mends_debug_information(machine.getTargetTriple().str()))
    return;
  // This holds for the whole process. LLVM hands out as constant what it has not made so.
  static std::once_flag once;
  Target &target = const_cast<Target &>(machine.getTarget());
  std::call_once(once, [&] { original = std::exchange(target.AsmPrinterCtorFn, createPrinter); });
}

} // namespace mi
