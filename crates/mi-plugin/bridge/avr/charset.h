// Converts the text of literals for `-finput-charset` and `-fexec-charset`, which clang lacks.
#pragma once

#include "clang/Lex/Preprocessor.h"
#include "llvm/ADT/StringExtras.h"

#include <iconv.h>

namespace mi {
using namespace clang;

struct Charsets {
  std::string input = "UTF-8", execution = "UTF-8";

  static std::optional<std::string> convert(std::string text, const std::string &from, const std::string &to) {
    iconv_t converter = iconv_open(to.c_str(), from.c_str());
    if (converter == iconv_t(-1))
      return std::nullopt;
    std::string result(4 * text.size(), 0);
    char *in = text.data(), *out = result.data();
    size_t left = text.size(), room = result.size();
    bool isDone = iconv(converter, &in, &left, &out, &room) != size_t(-1);
    iconv_close(converter);
    return isDone ? std::optional(result.substr(0, result.size() - room)) : std::nullopt;
  }

  bool areDefault() const { return StringRef(input).equals_insensitive("UTF-8") && StringRef(execution).equals_insensitive("UTF-8"); }

  /// The rest of the source is taken as it is, so both must agree with ASCII.
  bool extendAscii() const {
    const std::string sample = "Az09 \\\"'#";
    return convert(sample, input, "UTF-8") == sample && convert(sample, "UTF-8", execution) == sample;
  }

  /// Gives a literal the spelling that has the same value in UTF-8. False if there is none.
  bool respell(Preprocessor &preprocessor, Token &token) const {
    if (!token.isLiteral() || token.is(tok::numeric_constant))
      return true;
    std::string spelling = preprocessor.getSpelling(token);
    bool isNarrow = token.isOneOf(tok::string_literal, tok::char_constant);
    if (isNarrow && (StringRef(spelling).contains("\\u") || StringRef(spelling).contains("\\U")))
      return false;
    if (llvm::isASCII(spelling))
      return true;
    std::optional<std::string> converted = convert(spelling, input, isNarrow ? execution : "UTF-8");
    if (!converted || (isNarrow && spelling[0] == 'R') || llvm::count(*converted, '\\') != llvm::count(spelling, '\\'))
      return false;
    spelling.clear();
    for (unsigned char byte : *converted)
      if (isNarrow && byte >= 0x80)
        spelling += {'\\', char('0' + (byte >> 6)), char('0' + (byte >> 3 & 7)), char('0' + (byte & 7))};
      else
        spelling += byte;
    SourceLocation at = token.getLocation();
    preprocessor.CreateString(spelling, token, at, at);
    token.clearFlag(Token::NeedsCleaning);
    // The parser may come back to its copy of the token.
    if (!preprocessor.CachedTokens.empty() && preprocessor.CachedTokens.back().getLocation() == at)
      preprocessor.CachedTokens.back() = token;
    return true;
  }
};

} // namespace mi
