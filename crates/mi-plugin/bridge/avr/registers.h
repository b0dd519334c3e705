// Hides global register variables from clang, which takes only integers and pointers. `repair/registers.rs` does the rest.
#pragma once

#include "clang/Sema/Scope.h"
#include "clang/Sema/Sema.h"

namespace mi {
using namespace clang;

/// Makes `register T x asm("r4");` outside functions an `extern` variable, whose symbol is then the register's name.
class GlobalRegisters {
public:
  void watch(Sema &sema, Token &token) {
    // A parameter in the old style comes after the brackets, or is in their scope.
    bool isParameter = last == tok::r_paren || (sema.getCurScope() && sema.getCurScope()->isFunctionPrototypeScope());
    if (token.is(tok::kw_register) && !isParameter && !llvm::is_contained(brackets, false))
      token.setKind(tok::kw_extern);
    if (token.isOneOf(tok::l_brace, tok::l_paren))
      brackets.push_back(token.is(tok::l_brace) && (last == tok::string_literal || last == tok::kw_namespace || beforeLast == tok::kw_namespace));
    else if (token.isOneOf(tok::r_brace, tok::r_paren) && !brackets.empty())
      brackets.pop_back();
    beforeLast = std::exchange(last, token.getKind());
  }

  static bool namesRegister(StringRef label) {
    unsigned number;
    return label.consume_front_insensitive("r") && !label.getAsInteger(10, number) && number < 32;
  }

private:
  /// For each open bracket, whether it is one of a namespace or of `extern "C"`.
  SmallVector<bool> brackets;
  tok::TokenKind last = tok::unknown, beforeLast = tok::unknown;
};

} // namespace mi
