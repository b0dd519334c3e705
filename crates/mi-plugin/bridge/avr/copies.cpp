// Copies functions, takes variables apart, and puts them together.
#include "mi/slice.h"

#include "llvm/BinaryFormat/Dwarf.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/Cloning.h"

using namespace llvm;

namespace mi {

struct Range {
  int64_t start, end;
};

namespace {

/// Adds the parts of `value`, which lies at `offset`, that are in `range`. False if that would cut a pointer in two.
bool slice(Constant *value, int64_t offset, Range range, const DataLayout &layout, SmallVectorImpl<Constant *> &parts) {
  int64_t end = offset + layout.getTypeAllocSize(value->getType());
  int64_t from = std::max(offset, range.start), to = std::min(end, range.end);
  Type *byte = Type::getInt8Ty(value->getContext());
  if (from >= to)
    return true;
  if (from == offset && to == end)
    return parts.push_back(value), true;
  if (value->isNullValue() || isa<UndefValue>(value))
    return parts.push_back(Constant::getNullValue(ArrayType::get(byte, to - from))), true;
  if (auto *number = dyn_cast<ConstantInt>(value)) {
    for (APInt bits = number->getValue().zext(8 * (end - offset)); from < to; from++)
      parts.push_back(ConstantInt::get(byte, bits.extractBits(8, 8 * (from - offset))));
    return true;
  }
  auto *record = dyn_cast<StructType>(value->getType());
  if (!value->getType()->isAggregateType())
    return false;
  for (unsigned index = 0; Constant *element = value->getAggregateElement(index); index++) {
    int64_t at = record ? layout.getStructLayout(record)->getElementOffset(index).getFixedValue()
                        : index * layout.getTypeAllocSize(element->getType()).getFixedValue();
    if (!slice(element, offset + at, range, layout, parts))
      return false;
  }
  return true;
}

} // namespace

extern "C" {
Function *mi_copy_function(Function &function) {
  ValueToValueMapTy values;
  return CloneFunction(&function, values);
}

Function *mi_add_helper(Function &model, Text name, FunctionType &signature) {
  Function *helper = Function::Create(&signature, GlobalValue::ExternalLinkage, model.getAddressSpace(), StringRef(name.data, name.size), model.getParent());
  for (Attribute attribute : model.getAttributes().getFnAttrs())
    if (attribute.isStringAttribute() ? attribute.getKindAsString().starts_with("avr-") || attribute.getKindAsString().starts_with("target-")
                                      : is_contained({Attribute::OptimizeForSize, Attribute::MinSize, Attribute::NoUnwind}, attribute.getKindAsEnum()))
      helper->addFnAttr(attribute);
  return helper;
}

GlobalVariable *mi_gather_variables(Slice<GlobalVariable *> members, Constant &value) {
  auto *all = new GlobalVariable(*members.data[0]->getParent(), value.getType(), false, GlobalValue::PrivateLinkage, &value, ".Lgathered");
  all->setAlignment(Align(1));
  uint64_t offset = 0;
  for (GlobalVariable *member : members) {
    all->copyMetadata(member, offset);
    Constant *address = ConstantExpr::getInBoundsGetElementPtr(Type::getInt8Ty(value.getContext()), all, ConstantInt::get(Type::getInt16Ty(value.getContext()), offset));
    GlobalAlias::create(member->getValueType(), 0, member->getLinkage(), "", address, all->getParent())->takeName(member);
    offset += all->getDataLayout().getTypeAllocSize(member->getValueType());
  }
  return all;
}

GlobalVariable *mi_pack_variable(GlobalVariable &old, Slice<Range> kept) {
  SmallVector<Constant *> parts;
  uint64_t size = 0;
  for (Range range : kept) {
    size += range.end - range.start;
    if (!slice(old.getInitializer(), 0, range, old.getDataLayout(), parts))
      return nullptr;
  }
  Constant *value = ConstantStruct::getAnon(old.getContext(), parts, /*Packed=*/true);
  if (old.getDataLayout().getTypeAllocSize(value->getType()) != size)
    return nullptr;
  auto *packed = new GlobalVariable(*old.getParent(), value->getType(), false, old.getLinkage(), value, "", &old);
  packed->setAlignment(Align(1));
  packed->takeName(&old);
  // The debugger is told where each piece has gone.
  SmallVector<DIGlobalVariableExpression *> descriptions;
  old.getDebugInfo(descriptions);
  for (DIGlobalVariableExpression *description : descriptions) {
    uint64_t at = 0;
    for (Range range : kept) {
      uint64_t bytes = range.end - range.start;
      auto *piece = DIExpression::get(old.getContext(), {dwarf::DW_OP_plus_uconst, at, dwarf::DW_OP_LLVM_fragment, 8 * uint64_t(range.start), 8 * bytes});
      if (!description->getExpression()->getNumElements())
        packed->addDebugInfo(DIGlobalVariableExpression::get(old.getContext(), description->getVariable(), piece));
      at += bytes;
    }
  }
  return packed;
}
}

} // namespace mi
