// options: -Os -fwhole-program -S
char hidden = 1;
int main(void) { return hidden; }
