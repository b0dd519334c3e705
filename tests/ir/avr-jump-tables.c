// options: -O2 -S
void a(void), b(void), c(void), d(void);
void serve(unsigned char request) {
  switch (request) {
  case 3: case 5: case 7: a(); break;
  case 4: case 9: b(); break;
  case 6: case 12: c(); break;
  case 8: case 11: d();
  }
}
