// Linked beside avr.c, this makes a program print the most stack that it has used.
#include <avr/io.h>
#include <stdio.h>

extern char __heap_start;

__attribute__((constructor)) static void paint(void) {
  for (volatile char *at = &__heap_start; at < (char *)SP; at++) *at = 0x5a;
}

void report_at_exit(void) {
  char *at = &__heap_start;
  while (*at == 0x5a) at++;
  printf("[stack %u]", RAMEND + 1 - (unsigned)at);
}
