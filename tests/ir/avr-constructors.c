// options: -Os -S
void start(void);
__attribute__((constructor(200))) void early(void) { start(); }
