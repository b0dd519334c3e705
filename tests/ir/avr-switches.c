// options: -Os -S
void a(void), b(void), c(void);
void choose(int x) { switch (x) { case 1: a(); break; case 2: b(); break; case 7: c(); } }
