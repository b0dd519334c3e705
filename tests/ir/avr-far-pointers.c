// options: -Os -S
const __flashx char text[] = "far";
const __memx char *cursor = text + 1;
char next(void) { return *cursor++; }
