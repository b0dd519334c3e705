// options: -Os -S
__attribute__((OS_task)) void task(void) {}
