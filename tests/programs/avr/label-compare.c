// mcu: atmega1284p
// A label's address is the same in a comparison and in a sum as it is in a variable.
#include <stdint.h>
#include <stdlib.h>
void *volatile kept;
volatile uintptr_t zero;
int main(void) {
  kept = &&end;
  if (kept != &&end || zero + (uintptr_t)&&end != (uintptr_t)kept || zero - (uintptr_t)&&end != -(uintptr_t)kept) abort();
  goto *kept;
end:
  return 0;
}
