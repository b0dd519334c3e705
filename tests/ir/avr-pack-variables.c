// options: -Os -flto -nostdlib -emain
volatile char at;
struct { long spare; char list[4]; } port;
__attribute__((used)) int main(void) { port.list[at & 3] = at; return port.list[at & 1]; }
