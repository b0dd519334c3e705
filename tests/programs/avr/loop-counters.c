// mcu: atmega1284p
// Remainders of a counter, and indices of one byte, are right where the counter wraps round too.
#include <stdint.h>
#include <stdlib.h>
volatile uint8_t seven = 7, start = 250, none;
static uint16_t small[12], whole[256];
int main(void) {
  for (uint16_t i = 5; i < 700; i++)
    if (i % 7 != i % seven) abort();
  for (uint8_t row = 0; row < 9; row++)
    for (uint8_t i = row; i < 30; i++)
      if (i & 1 && i % 7 != i % seven) abort();
  uint16_t rounds = 0;
  for (uint8_t i = 0; i < (volatile uint16_t){seven}; i++) rounds += whole[i] + 1;
  if (rounds != 7) abort();
  uint8_t wrapping = 200;
  for (uint16_t round = 0; round < 300; round++, wrapping++)
    if (wrapping % 7 != wrapping % seven) abort();

  for (uint8_t i = seven + 4; i < 12; i--) small[i] = i + 1;
  for (uint8_t i = seven + 4; i && small[i - 1] > none; i--) small[i] = small[i - 1];
  for (uint8_t i = 0; i < 12; i++)
    if (small[i] != (i ? i : 1)) abort();
  uint8_t at = start;
  for (uint8_t left = seven * 2; left; left--) {
    whole[at] = left;
    if (at < 12) small[at] = 100 + at;
    at++;
  }
  if (whole[255] != 9 || whole[0] != 8 || small[0] != 100 || small[7] != 107 || small[8] != 8) abort();
  return 0;
}
