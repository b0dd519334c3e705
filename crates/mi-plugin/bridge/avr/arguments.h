// Passes arguments as avr-gcc does.
#pragma once

#include "mi/override.h"
#include "target.h"

#include "clang/AST/ASTContext.h"
#include "clang/AST/Expr.h"
#include "clang/CodeGen/CGFunctionInfo.h"
#include "clang/CodeGen/CodeGenABITypes.h"
#include "clang/CodeGen/ModuleBuilder.h"
#include "llvm/IR/DerivedTypes.h"

#include <algorithm>

// clang exports these, but installs no header for them.
namespace clang {
struct BackendConsumer {
  CodeGenerator *getCodeGenerator();
};
namespace CodeGen {
struct TargetCodeGenInfo {
  void *table, *abi;
};
class CodeGenModule {
public:
  const TargetCodeGenInfo &getTargetCodeGenInfo();
};
} // namespace CodeGen
} // namespace clang

extern void *const BackendTable[] asm("_ZTVN5clang15BackendConsumerE") __attribute__((weak, visibility("default")));
extern void *const DefaultAbiTable[] asm("_ZTVN5clang7CodeGen14DefaultABIInfoE") __attribute__((weak, visibility("default")));
extern char DefaultComputeInfo[] asm("_ZNK5clang7CodeGen14DefaultABIInfo11computeInfoERNS0_14CGFunctionInfoE")
    __attribute__((weak, visibility("default")));

namespace mi {
using namespace clang;

/// Whether clang would take a value apart, or widen it.
inline bool isAggregate(QualType type) {
  return type->isRecordType() || type->isAnyComplexType() || type->isMemberFunctionPointerType() || type->isBitIntType() ||
         (type->isPointerType() && isFar(type->getPointeeType().getAddressSpace()));
}

inline bool hasOddInteger(llvm::Type *type) {
  if (type->isIntegerTy())
    return !llvm::isPowerOf2_32(type->getIntegerBitWidth());
  return type->isPointerTy() ? isFar(type->getPointerAddressSpace()) : llvm::any_of(type->subtypes(), hasOddInteger);
}

/// `Argument` and `Passing` of `src/avr/convention.rs`.
struct ArgumentFacts {
  bool hasParts, isPinned, hasOddInteger;
};
enum class Passing : uint8_t { Unchanged, Whole, Bytes, Address };

extern "C" [[gnu::visibility("hidden")]] Passing mi_dialect_passing(const ArgumentFacts &argument);

/// Takes the place of clang's choice of how to pass arguments.
struct Arguments {
  static inline CodeGenerator *generator;
  static inline ASTContext *context;

  static void takeOver(CodeGenerator &from, ASTContext &ast) {
    generator = &from, context = &ast;
    require(DefaultAbiTable && DefaultComputeInfo, "clang lacks a symbol");
    const CodeGen::TargetCodeGenInfo &target = generator->CGM().getTargetCodeGenInfo();
    constexpr size_t Header = 2, Searched = 8;
    void *const *table = DefaultAbiTable + Header;
    size_t slot = std::find(table, table + Searched, DefaultComputeInfo) - table;
    require(slot < Searched, "`DefaultABIInfo` has no `computeInfo`");
    // AVR's class inherits the slots before that one, after its two destructors. So this shows that `abi` is the ABI.
    require(target.abi && slot > 2 && (*static_cast<void ***>(target.abi))[slot - 1] == table[slot - 1], "`TargetCodeGenInfo` has another layout");
    override<computeInfo>(target.abi, slot);
  }

  static void computeInfo(const void *self, CodeGen::CGFunctionInfo &function) {
    using CodeGen::ABIArgInfo;
    original<computeInfo>(self, function);
    for (auto &[type, info] : function.arguments()) {
      const RecordDecl *record = QualType(type)->getAsRecordDecl();
      llvm::Type *whole = isAggregate(type) ? CodeGen::convertTypeForMemory(generator->CGM(), type) : nullptr;
      switch (mi_dialect_passing({whole != nullptr, record && !record->canPassInRegisters(), whole && hasOddInteger(whole)})) {
      case Passing::Unchanged:
        break;
      case Passing::Bytes:
        whole = llvm::ArrayType::get(llvm::Type::getInt8Ty(whole->getContext()), context->getTypeSizeInChars(type).getQuantity());
        [[fallthrough]];
      case Passing::Whole:
        info = ABIArgInfo::getDirect(whole, 0, nullptr, /*CanBeFlattened=*/false);
        break;
      case Passing::Address:
        info = ABIArgInfo::getIndirect(CharUnits::One(), 0, /*ByVal=*/false);
      }
    }
  }
};

/// `va_arg(list, T)` becomes `*(T *)((list += sizeof(T)) - sizeof(T))`.
inline Expr *readInPlace(ASTContext &ast, VAArgExpr &argument) {
  SourceLocation at = argument.getBeginLoc();
  QualType type = argument.getType(), list = argument.getSubExpr()->getType().getUnqualifiedType();
  llvm::APInt bytes(ast.getIntWidth(ast.IntTy), ast.getTypeSizeInChars(type).getQuantity());
  Expr *size = IntegerLiteral::Create(ast, bytes, ast.IntTy, at);
  Expr *value = CompoundAssignOperator::Create(ast, argument.getSubExpr(), size, BO_AddAssign, list, VK_PRValue, OK_Ordinary, at, {}, list, list);
  value = BinaryOperator::Create(ast, value, size, BO_Sub, list, VK_PRValue, OK_Ordinary, at, {});
  value = ImplicitCastExpr::Create(ast, ast.getPointerType(type), CK_BitCast, value, nullptr, VK_PRValue, {});
  value = UnaryOperator::Create(ast, value, UO_Deref, type, VK_LValue, OK_Ordinary, at, false, {});
  return ImplicitCastExpr::Create(ast, type, CK_LValueToRValue, value, nullptr, VK_PRValue, {});
}

} // namespace mi
