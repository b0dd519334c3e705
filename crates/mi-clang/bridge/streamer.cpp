// Makes LLVM write the assembly that GNU's assembler and linker need.
#include "mi/override.h"

#include "llvm/BinaryFormat/ELF.h"
#include "llvm/MC/MCAsmBackend.h"
#include "llvm/MC/MCAsmInfo.h"
#include "llvm/MC/MCCodeEmitter.h"
#include "llvm/MC/MCExpr.h"
#include "llvm/MC/MCInstPrinter.h"
#include "llvm/MC/MCSectionELF.h"
#include "llvm/MC/MCStreamer.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/Casting.h"
#include "llvm/Support/FormattedStream.h"

#include <utility>

using namespace llvm;

namespace llvm {
Target &getTheAVRTarget();
}

namespace mi {
namespace {

/// The linker would warn of each library that lacks this section.
MCSection *getStackSection(const MCAsmInfo *, MCContext &, bool) { return nullptr; }

/// `lo8_gs(f)` is spelt `lo8(gs(f))`.
void printSpecifierExpr(const MCAsmInfo *self, raw_ostream &out, const MCSpecifierExpr &expression) {
  std::string text;
  raw_string_ostream buffer(text);
  original<printSpecifierExpr>(self, buffer, expression);
  auto [byte, rest] = StringRef(text).split("_gs(");
  if (byte == "lo8" || byte == "hi8")
    out << byte << "(gs(" << rest << ')';
  else
    out << text;
}

/// Code is always at an even address. When binutils 2.26 relaxes calls, it misplaces the labels after an alignment.
void emitCodeAlignment(MCStreamer *self, Align alignment, const MCSubtargetInfo *subtarget, unsigned limit) {
  if (alignment > 2)
    original<emitCodeAlignment>(self, alignment, subtarget, limit);
}

/// The line tables that the assembler writes for AVR are too old for these marks.
void emitDwarfLocDirective(MCStreamer *self, unsigned file, unsigned line, unsigned column, unsigned flags, unsigned isa,
                           unsigned discriminator, StringRef name, StringRef comment) {
  flags &= ~(DWARF2_FLAG_PROLOGUE_END | DWARF2_FLAG_EPILOGUE_BEGIN);
  original<emitDwarfLocDirective>(self, file, line, column, flags, isa, discriminator, name, comment);
}

/// An alias of a function is a byte address, like the function.
void emitAssignment(MCStreamer *self, MCSymbol *symbol, const MCExpr *value) {
  auto *address = dyn_cast<MCSpecifierExpr>(value);
  original<emitAssignment>(self, symbol, address ? address->getSubExpr() : value);
}

void switchSection(MCStreamer *self, MCSection *section, uint32_t part) {
  if (section->getName().starts_with(".noinit"))
    static_cast<MCSectionELF *>(section)->Type = ELF::SHT_NOBITS;
  original<switchSection>(self, section, part);
}

MCAsmInfo *createInfo(const MCRegisterInfo &registers, const Triple &triple, const MCTargetOptions &options) {
  MCAsmInfo *info = original<createInfo>(registers, triple, options);
  override<getStackSection>(info, &MCAsmInfo::getStackSection);
  override<printSpecifierExpr>(info, &MCAsmInfo::printSpecifierExpr);
  return info;
}

MCStreamer *createStreamer(MCContext &context, std::unique_ptr<formatted_raw_ostream> out, std::unique_ptr<MCInstPrinter> printer,
                           std::unique_ptr<MCCodeEmitter> emitter, std::unique_ptr<MCAsmBackend> backend) {
  MCStreamer *streamer = createAsmStreamer(context, std::move(out), std::move(printer), std::move(emitter), std::move(backend));
  override<emitCodeAlignment>(streamer, &MCStreamer::emitCodeAlignment);
  override<emitDwarfLocDirective>(streamer, &MCStreamer::emitDwarfLocDirective);
  override<emitAssignment>(streamer, &MCStreamer::emitAssignment);
  override<switchSection>(streamer, static_cast<void (MCStreamer::*)(MCSection *, uint32_t)>(&MCStreamer::switchSection));
  return streamer;
}

} // namespace

void writeForGnu() {
  Target &target = getTheAVRTarget();
  original<createInfo> = std::exchange(target.MCAsmInfoCtorFn, createInfo);
  TargetRegistry::RegisterAsmStreamer(target, createStreamer);
}

} // namespace mi
