// Reads and edits the tables of virtual functions, for a module that has every class of the program.
#include "llvm/Analysis/TypeMetadataUtils.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"

using namespace llvm;

namespace mi {
namespace {

/// Whether only this module's `llvm.type.checked.load`s read the functions in `table`.
bool isClosed(const GlobalVariable &table) {
  return table.isConstant() && table.hasLocalLinkage() &&
         table.getVCallVisibility() != GlobalObject::VCallVisibilityPublic;
}

/// The offsets in `table` that an `llvm.type.checked.load` may read, or nothing if they are not known.
std::optional<SmallVector<uint64_t>> slots(const GlobalVariable &table, const CallInst &load) {
  auto *offset = dyn_cast<ConstantInt>(load.getArgOperand(1));
  SmallVector<MDNode *> points;
  SmallVector<uint64_t> found;
  table.getMetadata(LLVMContext::MD_type, points);
  for (MDNode *point : points)
    if (point->getOperand(1) == cast<MetadataAsValue>(load.getArgOperand(2))->getMetadata()) {
      if (!offset || !isClosed(table))
        return std::nullopt;
      found.push_back(mdconst::extract<ConstantInt>(point->getOperand(0))->getZExtValue() + offset->getZExtValue());
    }
  return found;
}

/// `part`, which lies at `offset` in its table, with null for each function whose offset is not in `read`.
Constant *cleared(Constant *part, uint64_t offset, ArrayRef<uint64_t> read, const DataLayout &layout) {
  if (isa<Function>(part->stripPointerCastsAndAliases()))
    return is_contained(read, offset) ? part : Constant::getNullValue(part->getType());
  if (!isa<ConstantStruct, ConstantArray>(part))
    return part;
  SmallVector<Constant *> elements;
  // Nothing is padded on AVR.
  for (Value *element : part->operands()) {
    elements.push_back(cleared(cast<Constant>(element), offset, read, layout));
    offset += layout.getTypeAllocSize(element->getType());
  }
  if (auto *array = dyn_cast<ArrayType>(part->getType()))
    return ConstantArray::get(array, elements);
  return ConstantStruct::get(cast<StructType>(part->getType()), elements);
}

} // namespace

extern "C" {
Function *mi_only_override(CallInst &load) {
  Function *only = nullptr;
  for (GlobalVariable &table : load.getModule()->globals()) {
    std::optional offsets = slots(table, load);
    if (!offsets)
      return nullptr;
    for (uint64_t offset : *offsets) {
      Function *function = getFunctionAtVTableOffset(&table, offset, *load.getModule()).first;
      if (function && function->getName() == "__cxa_pure_virtual")
        continue;
      if (!function || (only && only != function))
        return nullptr;
      only = function;
    }
  }
  return only;
}

bool mi_has_closed_slots(const GlobalVariable &table) { return isClosed(table); }

void mi_clear_unread_slots(GlobalVariable &table) {
  if (!isClosed(table))
    return;
  SmallVector<uint64_t> read;
  if (Function *intrinsic = table.getParent()->getFunction("llvm.type.checked.load"))
    for (User *load : intrinsic->users()) {
      std::optional offsets = slots(table, *cast<CallInst>(load));
      if (!offsets)
        return;
      read.append(*offsets);
    }
  table.setInitializer(cleared(table.getInitializer(), 0, read, table.getDataLayout()));
}
}

} // namespace mi
