// options: -Os -flto -Wl,--gc-sections
#include <stdlib.h>
void *volatile block;
int main(void) { free(block); }
