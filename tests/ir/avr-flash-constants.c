// options: -Os -flto -nostdlib -emain
volatile char at;
__attribute__((used)) int main(void) { return "text"[at]; }
