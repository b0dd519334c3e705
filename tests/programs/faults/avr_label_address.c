// A label's address must be loaded as the low and the high byte of its word address.
// Stock LLVM 22 gets both bytes wrong.
#include <stdio.h>

void *volatile where;

__attribute__((noinline)) int jump(int x) {
  where = x ? &&one : &&two;
  goto *where;
one:
  return 11;
two:
  return 22;
}

int main(void) {
  printf("%d %d\n", jump(1), jump(0));
  return 0;
}
