// Takes over the stack objects that Rust has added or laid out.
#include "mirror.h"

#include "llvm/CodeGen/MachineFrameInfo.h"
#include "llvm/CodeGen/TargetFrameLowering.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/DiagnosticInfo.h"

using namespace llvm;

namespace mi {

/// Names a stack object in a debug value by the frame pointer and an offset.
static void resolveObject(MachineFunction &function, MachineInstr &inst, MachineOperand &operand) {
  bool computesFromMemory = inst.isDebugOffsetImm() && inst.getDebugExpression()->isImplicit();
  if (inst.isDebugValueList() || computesFromMemory || function.getFrameInfo().isDeadObjectIndex(operand.getIndex()))
    return operand.ChangeToRegister(Register(), /*isDef=*/false);
  const TargetSubtargetInfo &subtarget = function.getSubtarget();
  Register base;
  StackOffset offset = subtarget.getFrameLowering()->getFrameIndexReference(function, operand.getIndex(), base);
  const DIExpression *old = inst.getDebugExpression();
  bool isAddress = !inst.isDebugOffsetImm() && !old->isComplex();
  operand.ChangeToRegister(base, /*isDef=*/false);
  inst.getDebugExpressionOp().setMetadata(
      DIExpression::prepend(old, isAddress ? DIExpression::StackValue : 0, offset.getFixed()));
}

extern "C" {
void mi_apply_objects(Mirror &mirror, Slice<StackRecord> objects) {
  MachineFrameInfo &frame = mirror.function.getFrameInfo();
  int index = frame.getObjectIndexBegin();
  for (const StackRecord &object : objects) {
    if (index == frame.getObjectIndexEnd())
      frame.CreateStackObject(object.size, MaybeAlign(object.alignment).valueOrOne(), object.spill);
    if (!object.size && frame.getObjectSize(index))
      frame.RemoveStackObject(index);
    else
      frame.setObjectOffset(index, object.offset);
    index++;
  }
}

/// What LLVM's own frame lowering leaves besides the code.
void mi_apply_layout(Mirror &mirror, uint64_t size, int64_t adjustment) {
  MachineFunction &function = mirror.function;
  MachineFrameInfo &frame = function.getFrameInfo();
  frame.setStackSize(size);
  frame.setOffsetAdjustment(adjustment);
  // A later export of the same stage writes the debug values anew, with their objects.
  if (function.getFunction().getSubprogram())
    for (MachineBasicBlock &block : function)
      for (MachineInstr &inst : block)
        for (MachineOperand &operand : inst.operands())
          if (inst.isDebugValue() && operand.isFI())
            resolveObject(function, inst, operand);
  if (frame.isCalleeSavedInfoValid())
    return;
  frame.setCalleeSavedInfoValid(true);
  function.getRegInfo().clearVirtRegs();
  erase_if(function.getVariableDbgInfo(), [&](const MachineFunction::VariableDbgInfo &variable) {
    return variable.inStackSlot() && frame.isDeadObjectIndex(variable.getStackSlot());
  });
  const Function &source = function.getFunction();
  if (uint64_t limit = source.getFnAttributeAsParsedInteger("warn-stack-size", UINT64_MAX); size > limit)
    source.getContext().diagnose(DiagnosticInfoStackSize(source, size, limit, DS_Warning));
}
}

} // namespace mi
