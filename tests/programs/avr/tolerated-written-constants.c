// mcu: atmega1284p
// Strings and constants are in RAM, and a write to one takes effect.
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

volatile uint8_t one = 1;
char *clock = "00:00", *word = "pq", *other = "xyz";
static char *rows[] = {"ab", "cd"};
static const uint8_t table[] = {1, 2, 3};

static void stamp(char *text) { text[one] = '*'; }
static char *spare(void) { return other; }

int main(void) {
  char *line = "    ";
  clock[1] = '7';
  rows[one][0] = '!';
  stamp(word);
  spare()[one] = '-';
  ((uint8_t *)table)[one] = 9;
  strcpy(line, "no");
  if (clock[one] != '7' || rows[one][one - 1] != '!' || word[one] != '*' || spare()[one] != '-') abort();
  if (table[one] != 9 || line[one] != 'o') abort();
  return 0;
}
