// Small functions of the kinds that firmware has, for the checker's mutation test.
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned long u32;

extern void send(u8 byte);
extern u16 sample(u8 channel);
extern volatile u16 timer;
u8 queue[16], head, tail;

u16 crc(const u8 *data, u8 length) {
  u16 sum = 0xffff;
  while (length--) {
    sum ^= *data++;
    for (u8 bit = 0; bit < 8; bit++) sum = sum & 1 ? sum >> 1 ^ 0xa001 : sum >> 1;
  }
  return sum;
}

int clamp(int value, int low, int high) { return value < low ? low : value > high ? high : value; }

u8 enqueue(u8 byte) {
  u8 next = head + 1 & 15;
  if (next == tail) return 0;
  queue[head] = byte;
  head = next;
  return 1;
}

void send_hex(u16 word) {
  for (u8 digit = 0; digit < 4; digit++, word <<= 4) {
    u8 nibble = word >> 12;
    send(nibble < 10 ? '0' + nibble : 'a' - 10 + nibble);
  }
}

u16 average(u8 channel) {
  u32 sum = 0;
  for (u8 count = 0; count < 4; count++) sum += sample(channel);
  return sum >> 2;
}

void sort(signed char *values, u8 count) {
  for (u8 sorted = 1; sorted < (count & 7); sorted++) {
    signed char value = values[sorted];
    u8 place = sorted;
    for (; place && values[place - 1] > value; place--) values[place] = values[place - 1];
    values[place] = value;
  }
}

u16 restart(u16 period, u8 scale) {
  u16 elapsed = timer;
  timer = -period * scale;
  return elapsed - period;
}

u32 mix(u32 state, int input) { return (state << 5 | state >> 27) + input ^ 0x9e3779b9; }
