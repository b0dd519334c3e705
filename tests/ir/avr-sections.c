// options: -Os -S
char cause __attribute__((section(".noinit")));
const char table[] __attribute__((progmem)) = {1};
