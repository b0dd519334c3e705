// Two variables share a stack slot. With debug information, llc cannot read back the MIR of this.
void use(char *);

void f(void) {
  { char first[40]; use(first); }
  { char second[40]; use(second); }
}
