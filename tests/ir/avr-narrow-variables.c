// options: -Os -S
static int state;
void step(void) { state = state == 2 ? 0 : state == 1 ? 2 : 1; }
