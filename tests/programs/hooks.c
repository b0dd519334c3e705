// The probe plug-in's `hook` pass makes main() call these two.
#include <stdio.h>

void external_hook(void) { fputs("external ", stdout); }
void global_hook(void) { fputs("global ", stdout); }

int main(void) {
  puts("main");
  return 0;
}
