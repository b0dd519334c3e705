// options: -Os -S
void target(void) {}
void other(void) __attribute__((alias("target")));
void *address(void) { return other; }
