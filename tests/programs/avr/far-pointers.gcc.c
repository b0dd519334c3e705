char first_of(char before, const __memx char *text, char after) { return before + *text + after; }

const __memx char *step(const __memx char *text) {
  __asm__ volatile("ldi r25, 0x55" ::: "r25");
  return text + 1;
}
