// The pragmas of gcc that clang would pass over, although they change what a program does.
#pragma once

#include "attributes.h"

#include "clang/Frontend/CompilerInstance.h"
#include "clang/Lex/Preprocessor.h"

namespace mi {

/// Calls a function with the spelling of the pragma's first argument.
struct Pragma : PragmaHandler {
  std::function<void(StringRef, SourceLocation)> handle;
  Pragma(StringRef name, decltype(handle) handle) : PragmaHandler(name), handle(std::move(handle)) {}

  void HandlePragma(Preprocessor &preprocessor, PragmaIntroducer introducer, Token &token) override {
    do
      preprocessor.LexUnexpandedToken(token);
    while (token.is(tok::l_paren));
    handle(token.is(tok::eod) ? "" : StringRef(preprocessor.getSpelling(token)).trim('"'), introducer.Loc);
  }
};

inline void addPragmas(CompilerInstance &compiler) {
  Preprocessor &preprocessor = compiler.getPreprocessor();
  preprocessor.AddPragmaHandler(new Pragma(StorageOrder, [&compiler](StringRef order, SourceLocation at) {
    if (order == "big")
      refuse(compiler.getASTContext(), at, "`#pragma scalar_storage_order` is not supported; use `__builtin_bswap16`");
  }));

  // Of all that `#pragma GCC optimize` sets, only the level 0 is kept.
  auto &saved = *new std::vector<SourceLocation>;
  auto offSince = [&compiler]() -> SourceLocation & { return compiler.getSema().OptimizeOffPragmaLocation; };
  auto add = [&](StringRef name, decltype(Pragma::handle) handle) { preprocessor.AddPragmaHandler("GCC", new Pragma(name, handle)); };
  add("optimize", [=](StringRef level, SourceLocation at) {
    if (isLevelZero(level))
      offSince() = at;
    else if (level.ltrim('-').starts_with("O") || level.size() == 1)
      offSince() = {};
  });
  add("reset_options", [=](auto...) { offSince() = {}; });
  add("push_options", [=, &saved](auto...) { saved.push_back(offSince()); });
  add("pop_options", [=, &saved](auto...) {
    if (!saved.empty())
      offSince() = saved.back(), saved.pop_back();
  });
}

} // namespace mi
