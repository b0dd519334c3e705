// options: -Os -S
long sorted[40] = {0};
void insert(long value, unsigned char at) {
  for (; at && sorted[at - 1] < value; at--) sorted[at] = sorted[at - 1];
  sorted[at] = value;
}
