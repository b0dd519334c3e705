// options: -Os -S
long sorted[40];
unsigned char room_for(long value, unsigned char at) {
  do sorted[at] = sorted[at - 1];
  while (sorted[at--] > value);
  return at;
}
