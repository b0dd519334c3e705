// A plug-in for GNU's linker that asks mi-cc, over the socket on its standard input, what to do.
// `src/relay.rs` is the other end, and describes the messages. The numbers are those of binutils' plug-in interface.
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <sys/types.h>

namespace {

enum Status { Ok = 0, Error = 3 };
enum Tag { End = 0, OnClaim = 5, OnAllRead = 6, AddSymbols = 8, GetSymbols = 9, AddInputFile = 10 };

struct Entry {
  int tag;
  void *value;
};

struct File {
  const char *name;
  int descriptor;
  off_t offset, size;
  void *handle;
};

struct Symbol {
  char *name, *version;
  int kind, visibility;
  uint64_t size;
  char *comdat;
  int resolution;
};

struct Claim {
  void *handle;
  int count;
  Symbol *symbols;
  Claim *next;
};

Status (*addSymbols)(void *, int, const Symbol *);
Status (*getSymbols)(const void *, int, Symbol *);
Status (*addInputFile)(const char *);
FILE *in, *out;
Claim *claims, **last = &claims;

char *readText() {
  char *text = nullptr;
  size_t size = 0;
  // mi-cc hangs up once it has said why the link cannot go on.
  if (getdelim(&text, &size, 0, in) < 0)
    exit(1);
  return text;
}

long readNumber() { return atol(readText()); }

Status claim(const File *file, int *isClaimed) {
  fprintf(out, "file%c%s%c%lld%c%lld%c", 0, file->name, 0, (long long)file->offset, 0, (long long)file->size, 0);
  fflush(out);
  int count = readNumber();
  if (!(*isClaimed = count >= 0))
    return Ok;
  auto *symbols = static_cast<Symbol *>(calloc(count, sizeof(Symbol)));
  for (Symbol *symbol = symbols; symbol != symbols + count; symbol++)
    symbol->name = readText(), symbol->kind = readNumber(), symbol->size = readNumber();
  *last = static_cast<Claim *>(malloc(sizeof(Claim)));
  **last = {file->handle, count, symbols, nullptr};
  last = &(*last)->next;
  return addSymbols(file->handle, count, symbols);
}

Status finish() {
  if (!claims)
    return Ok;
  fprintf(out, "resolved%c", 0);
  for (Claim *claim = claims; claim; claim = claim->next) {
    if (getSymbols(claim->handle, claim->count, claim->symbols) != Ok)
      return Error;
    for (int index = 0; index < claim->count; index++)
      fprintf(out, "%d%c", claim->symbols[index].resolution, 0);
  }
  fflush(out);
  for (const char *object; *(object = readText());)
    if (addInputFile(object) != Ok)
      return Error;
  return Ok;
}

} // namespace

extern "C" __attribute__((visibility("default"))) Status onload(const Entry *entry) {
  in = fdopen(0, "r"), out = fdopen(0, "w");
  for (; entry->tag != End; entry++)
    switch (entry->tag) {
    case OnClaim: reinterpret_cast<Status (*)(decltype(claim) *)>(entry->value)(claim); break;
    case OnAllRead: reinterpret_cast<Status (*)(decltype(finish) *)>(entry->value)(finish); break;
    case AddSymbols: addSymbols = reinterpret_cast<decltype(addSymbols)>(entry->value); break;
    case GetSymbols: getSymbols = reinterpret_cast<decltype(getSymbols)>(entry->value); break;
    case AddInputFile: addInputFile = reinterpret_cast<decltype(addInputFile)>(entry->value); break;
    }
  return in && out ? Ok : Error;
}
