// options: -Os -S
void use(char *);
void sized(int n) { char bytes[n]; use(bytes); }
