// options: -Os -flto -Wl,--gc-sections
#include <stdio.h>
int main(void) { return printf("%c!", getchar()); }
