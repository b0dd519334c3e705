// options: -Os -S
void use(char *);
void fill(void) { char text[] = "a longer text"; use(text); }
