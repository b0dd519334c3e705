// options: -std=gnu++11 -Os -S
void call(void (*)());
void start() { call([] {}); }
