// Lets `__int24`, which is `_BitInt(24)`, be an operand of assembly. avr-libc's headers have such operands.
#pragma once

#include "clang/AST/ASTContext.h"
#include "clang/Lex/Token.h"

namespace mi {
using namespace clang;

/// clang refuses such an operand when it has read the token after the statement. For that moment, the type
/// passes for `long`. It keeps its size, which clang has noted.
class Int24Operands {
public:
  void watch(ASTContext &ast, const Token &token) {
    for (auto &[type, bits] : disguised)
      type->BuiltinTypeBits = bits;
    disguised.clear();
    if (std::exchange(hasEnded, false))
      disguise(ast);
    if (token.is(tok::kw_asm))
      isInside = true, depth = 0, hasOperands = false;
    if (!isInside)
      return;
    hasOperands |= token.isOneOf(tok::colon, tok::coloncolon);
    depth += token.is(tok::l_paren);
    if (token.is(tok::r_paren) && --depth == 0)
      isInside = false, hasEnded = hasOperands;
  }

private:
  void disguise(ASTContext &ast) {
    for (bool isUnsigned : {false, true}) {
      auto *type = const_cast<Type *>(ast.getBitIntType(isUnsigned, 24).getTypePtr());
      ast.getTypeInfo(type);
      disguised.emplace_back(type, type->BuiltinTypeBits);
      type->TypeBits.TC = Type::Builtin;
      type->BuiltinTypeBits.Kind = isUnsigned ? BuiltinType::ULong : BuiltinType::Long;
    }
  }

  SmallVector<std::pair<Type *, Type::BuiltinTypeBitfields>, 2> disguised;
  bool isInside = false, hasOperands = false, hasEnded = false;
  int depth = 0;
};

} // namespace mi
