// options: -Os -flto
static volatile char head, tail;
static volatile int apart, count = 1;
__attribute__((noinline)) void other(void) { apart++; }
int main(void) {
  for (;;) {
    if (head != tail) tail++, count++;
    other();
  }
}
