// mcu: atmega1284p
// link: -Wl,--sort-section=name
// `__flashx` and `__memx` reach all of the flash through pointers of three bytes, and `__memx` reaches RAM too.
// An old linker puts them after other data in flash only if it sorts.
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>

#define FILLER(name) const __flashx char name[30000] __attribute__((used)) = {1, [29999] = sizeof #name}
FILLER(a);
static const __flashx char early[] = "early";
FILLER(bb);
FILLER(ccc);
struct entry { char tag; const __memx char *text; long number; };
static char in_ram[] = "ram";
const __flash char near[] = "near";
const __memx char late[] = "late";
const __flashx struct entry table[] = {{1, late, 70000}, {2, in_ram + 1, -2}, {3, near, 3}, {4, 0, 4}};
const __flashx char *volatile fillers[] = {a, bb, ccc};
FILLER(dddd);
volatile uint8_t one = 1;

_Static_assert(sizeof(struct entry) == 8, "");

/* avr-gcc compiles these. */
char first_of(char before, const __memx char *text, char after);
const __memx char *step(const __memx char *text);

__attribute__((noinline)) static unsigned sum(const __memx char *text) {
  unsigned total = 0;
  while (*text) total += *text++;
  return total;
}

__attribute__((noinline)) static char pick(int skip, ...) {
  va_list list;
  va_start(list, skip);
  while (skip--) va_arg(list, const __memx char *);
  char found = *va_arg(list, const __memx char *);
  va_end(list);
  return found;
}

int main(void) {
  char local[] = {one, 2, 0};
  if (sum(local) != 3 || sum(in_ram) != 320 || sum(near) != 422 || sum(late + one) != 314 || sum(early) != 541) abort();
  for (uint8_t i = 0; i < 3; i++)
    if (fillers[i][29999] != 2 + i) abort();
  if (dddd[29998 + one] != 5) abort();
  uint8_t banks = 0;
  for (uint8_t i = 0; i < 3; i++) banks |= __builtin_avr_flash_segment(fillers[i] + 29999);
  if ((banks | __builtin_avr_flash_segment(dddd + 29999)) != 1 || __builtin_avr_flash_segment(local) != -1) abort();
  struct entry copy = table[one];
  if (copy.tag != 2 || *copy.text != 'a' || copy.number != -2 || table[one - 1].number != 70000) abort();
  if (*table[one - 1].text != 'l' || table[one + 1].text[1] != 'e' || table[one + 2].text) abort();
  if (pick(one, late, (const __memx char *)near) != 'n' || first_of(1, late, 2) != 'l' + 3) abort();
  if (step(late) != late + one || step(in_ram) - (const __memx char *)in_ram != 1) abort();
}
