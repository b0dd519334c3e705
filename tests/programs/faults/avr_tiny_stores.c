// Word stores on the reduced core, which has no displacements.

// A timer's register takes its high byte first.
void timer(volatile unsigned *r, unsigned v) { *r = v; }

// The value stored is the pointer before it is adjusted. The empty statement pins it to Z.
void self(void **p) {
  __asm volatile("" : "+z"(p));
  p[1] = p;
}
