// mcu: atmega1284p
// flags: -std=gnu++11
// The language leaves these orders open, and firmware is tested with avr-gcc's.
#include <stdlib.h>
#include <string.h>

char seen[32], *end = seen;
int note(char letter) { return *end++ = letter; }
void expect(const char *order) {
  *end = 0, end = seen;
  if (strcmp(seen, order)) abort();
}

struct Pair {
  int a, b;
  Pair(int a, int b) : a(a), b(b) {}
  int add(int x, int y) const { return a + x + y; }
  int operator+(const Pair &other) const { return a + other.a; }
  int operator<<(int x) const { return a + x; }
};
struct Line : Pair {
  Line() : Pair(note('a'), note('b')) {}
};
Pair make(char letter) { return Pair(note(letter), 0); }
int three(int a, int b, int c) { return a * 4 + b * 2 + c; }
template <typename T> int twice(T letter) { return three(note(letter), note(letter + 1), 0); }
int slots[4], cursor;
int advance(int by) { return note('c'), cursor += by; }

int main() {
  if (three(note('a'), note('b'), note('c')) != 'a' * 4 + 'b' * 2 + 'c') abort();
  expect("cba");
  three(three(note('a'), note('b'), 0), note('c'), 0), expect("cba");
  Pair round(note('a'), note('b'));
  expect("ba");
  Pair braces{note('a'), note('b')};
  expect("ab");
  if (round.a != 'a' || braces.b != 'b') abort();
  Line(), expect("ba");
  make('a').add(note('b'), note('c')), expect("acb");
  make('a') + make('b'), expect("ba");
  twice('a'), expect("ba");
  [] { three(note('a'), note('b'), 0); }(), expect("ba");
  if (three(advance(1), cursor, 0) != 4) abort();
  slots[cursor] = advance(2);
  if (slots[1] != 3) abort();
}
