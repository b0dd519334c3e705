// mcu: atmega1284p
// `progmem` after a struct's brace is on the type, and puts its variables in flash. PJRC's USB code lists its descriptors so.
// On a typedef of an array or a struct, and between two stars, it leaves a variable in RAM.
#include <stdint.h>
#include <stdlib.h>
#define FLASH __attribute__((progmem))

static uint8_t from_flash(const void *address) {
  uint8_t byte;
  __asm__ volatile("lpm %0, Z" : "=r"(byte) : "z"(address));
  return byte;
}
static uint8_t from_ram(const void *address) { return *(const volatile uint8_t *)address; }

const struct entry { uint8_t key, value; } FLASH table[] = {{1, 2}, {3, 4}};
const struct entry later = {5, 6};
const enum FLASH colour { RED = 7 } colour = RED;
typedef struct { uint8_t value; } FLASH flash_record;
const flash_record record = {8};
const char *const FLASH texts[] = {(const char *)9};

typedef struct { uint8_t value; } ram_record FLASH;
const ram_record plain = {10};
typedef const char ram_text[2] FLASH;
ram_text text = "a";
const char *const FLASH *cursor = (const char *const *)11;

int main(void) {
  if (from_flash(&table[1].value) != 4 || from_flash(&later) != 5 || from_flash(&colour) != 7) abort();
  if (from_flash(&record) != 8 || from_flash(texts) != 9) abort();
  if (from_ram(&plain) != 10 || from_ram(text) != 'a' || from_ram(&cursor) != 11) abort();
  return 0;
}
