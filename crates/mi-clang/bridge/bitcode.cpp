// Reads modules of bitcode, and merges them as the linker has resolved their symbols. `src/bitcode.rs` documents it.
#include "mi/slice.h"

#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/RuntimeLibcalls.h"
#include "llvm/Linker/Linker.h"

using namespace llvm;

namespace mi {

void startLlvm();

enum class Binding : uint8_t { Defined, Weak, Undefined, WeakUndefined, Common };
enum class Fate : uint8_t { Kept, Dropped, Exported, Hidden, Wrapped };

struct SymbolRecord {
  Text name;
  uint64_t size;
  Binding binding;
  bool isFunction, isRuntime, isLibrary;
};

struct Program {
  LLVMContext context;
  std::vector<std::unique_ptr<Module>> modules;
  std::vector<std::vector<GlobalValue *>> symbols;
  std::vector<SymbolRecord> records;
  std::string error;
  SmallVector<char> bitcode;
};

namespace {

Binding bindingOf(const GlobalValue &global) {
  if (global.isDeclarationForLinker())
    return global.hasExternalWeakLinkage() ? Binding::WeakUndefined : Binding::Undefined;
  return global.hasCommonLinkage() ? Binding::Common : global.isWeakForLinker() ? Binding::Weak : Binding::Defined;
}

/// Sends the uses of `global` to a declaration. Its aliases keep the body, which is otherwise left behind.
void drop(GlobalValue &global) {
  Module &module = *global.getParent();
  GlobalValue *declaration;
  if (auto *type = dyn_cast<FunctionType>(global.getValueType())) {
    auto *function = Function::Create(type, GlobalValue::ExternalLinkage, global.getAddressSpace(), "", &module);
    if (auto *body = dyn_cast<Function>(global.getAliaseeObject()))
      function->setCallingConv(body->getCallingConv());
    declaration = function;
  } else {
    declaration = new GlobalVariable(module, global.getValueType(), false, GlobalValue::ExternalLinkage, nullptr, "", nullptr,
                                     GlobalValue::NotThreadLocal, global.getAddressSpace());
  }
  declaration->takeName(&global);
  global.replaceUsesWithIf(declaration, [](Use &use) { return !isa<GlobalAlias, BlockAddress>(use.getUser()); });
  global.setLinkage(GlobalValue::InternalLinkage);
}

/// `--wrap=f` sends what a module leaves undefined to `__wrap_f`, even if another module defines it.
void wrap(GlobalValue &global) {
  std::string name = "__wrap_" + global.getName().str();
  if (GlobalValue *wrapper = global.getParent()->getNamedValue(name))
    global.replaceAllUsesWith(wrapper);
  else
    global.setName(name);
}

/// Leaves one definition of each symbol. Those that only bitcode names go in `hidden`.
void resolve(Module &module, ArrayRef<GlobalValue *> symbols, Slice<Fate> fates, std::vector<std::string> &hidden) {
  for (GlobalObject &object : module.global_objects())
    object.setComdat(nullptr);
  for (auto [global, fate] : zip(symbols, ArrayRef(fates.data, fates.size))) {
    if (fate == Fate::Dropped)
      drop(*global);
    else if (fate == Fate::Wrapped)
      wrap(*global);
    else if (fate == Fate::Hidden)
      hidden.push_back(global->getName().str());
    if (global->hasLinkOnceLinkage())
      global->setLinkage(GlobalValue::getWeakLinkage(global->hasLinkOnceODRLinkage()));
    // What has prevailed can no longer be replaced, and so may be inlined.
    if (fate == Fate::Exported && global->hasWeakAnyLinkage())
      global->setLinkage(GlobalValue::WeakODRLinkage);
  }
}

bool fail(Program &program, Error error) {
  program.error = toString(std::move(error));
  return false;
}

} // namespace

extern "C" {
Program *mi_program_new() {
  startLlvm();
  auto *program = new Program;
  program->context.setDiscardValueNames(true);
  program->context.enableDebugTypeODRUniquing();
  auto collect = [](const DiagnosticInfo *info, void *error) {
    raw_string_ostream out(*static_cast<std::string *>(error));
    DiagnosticPrinterRawOStream printer(out);
    if (info->getSeverity() == DS_Error)
      info->print(printer);
  };
  program->context.setDiagnosticHandlerCallBack(collect, &program->error);
  return program;
}

void mi_program_error(const Program &program, Text &error) { error = program.error; }

bool mi_program_add(Program &program, Text name, Text bitcode, Slice<SymbolRecord> &records, Text &assembly, size_t &eepromVariables) {
  auto buffer = MemoryBuffer::getMemBufferCopy({bitcode.data, bitcode.size}, StringRef(name.data, name.size));
  auto module = getOwningLazyBitcodeModule(std::move(buffer), program.context, /*ShouldLazyLoadMetadata=*/true);
  if (!module)
    return fail(program, module.takeError());
  static const RTLIB::RuntimeLibcallsInfo runtime{Triple("avr")};
  static const TargetLibraryInfoImpl library{Triple("avr")};
  auto &symbols = program.symbols.emplace_back();
  program.records.clear();
  for (GlobalValue &global : (*module)->global_values()) {
    if (global.hasLocalLinkage() || global.getName().starts_with("llvm."))
      continue;
    StringRef symbol = GlobalValue::dropLLVMManglingEscape(global.getName());
    uint64_t size = global.hasCommonLinkage() ? (*module)->getDataLayout().getTypeAllocSize(global.getValueType()).getFixedValue() : 0;
    bool isFunction = global.getValueType()->isFunctionTy();
    LibFunc known;
    symbols.push_back(&global);
    program.records.push_back({symbol, size, bindingOf(global), isFunction,
                               isFunction && runtime.getSupportedLibcallImpl(symbol) != RTLIB::Unsupported,
                               isFunction && library.getLibFunc(symbol, known)});
  }
  eepromVariables = count_if((*module)->globals(), [](GlobalVariable &variable) {
    return variable.getSection().starts_with(".eeprom") && !variable.isDeclaration() && !variable.hasAttribute("avr-no-reorder");
  });
  records = program.records, assembly = (*module)->getModuleInlineAsm();
  program.modules.push_back(std::move(*module));
  return true;
}

bool mi_program_merge(Program &program, Slice<Fate> fates, Text &bitcode) {
  std::vector<std::string> hidden;
  std::string assembly;
  unsigned functions = 0;
  bool isOrdered = any_of(program.modules, [](auto &module) {
    return any_of(module->globals(), [](GlobalVariable &variable) { return variable.hasAttribute("avr-order"); });
  });
  for (auto [index, module] : enumerate(program.modules)) {
    if (Error error = module->materializeAll())
      return fail(program, std::move(error));
    resolve(*module, program.symbols[index], fates.take(program.symbols[index].size()), hidden);
    assembly += module->getModuleInlineAsm();
    // The plug-in orders the variables of named sections by where they and the functions that use them were.
    for (GlobalVariable &variable : module->globals())
      if (variable.hasAttribute("avr-order"))
        variable.addAttribute("avr-file", utostr(index));
    for (Function &function : *module)
      if (isOrdered && !function.isDeclaration())
        function.addFnAttr("avr-order", utostr(functions++));
  }
  Module whole("whole program", program.context);
  Linker linker(whole);
  // avr-gcc runs the constructors of the last file first.
  for (std::unique_ptr<Module> &module : reverse(program.modules))
    if (linker.linkInModule(std::move(module)))
      return false;
  whole.setModuleInlineAsm(assembly);

  SmallVector<GlobalValue *> used;
  collectUsedGlobalVariables(whole, used, /*CompilerUsed=*/false);
  collectUsedGlobalVariables(whole, used, /*CompilerUsed=*/true);
  for (const std::string &name : hidden)
    if (GlobalValue *global = whole.getNamedValue(name); global && !global->isDeclaration() && !is_contained(used, global))
      global->setLinkage(GlobalValue::InternalLinkage);
  BitcodeWriter writer(program.bitcode);
  writer.writeModule(whole, /*ShouldPreserveUseListOrder=*/true);
  writer.writeStrtab();
  bitcode = program.bitcode;
  return true;
}
}

} // namespace mi
