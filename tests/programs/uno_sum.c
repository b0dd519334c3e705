// A whole ATmega328P firmware, with no test runtime. It sends a sum of squares to the UART and stops.
#include <avr/io.h>
#include <avr/sleep.h>
#include <stdlib.h>

static volatile uint32_t count = 100;

static void send(const char *text) {
  for (; *text; text++) {
    loop_until_bit_is_set(UCSR0A, UDRE0);
    UDR0 = *text;
  }
}

int main(void) {
  uint32_t sum = 0;
  char digits[11];
  for (uint32_t i = 1; i <= count; i++) sum += i * i;
  UCSR0B = _BV(TXEN0);
  send("sum "), send(ultoa(sum, digits, 10)), send("\n");
  sleep_mode();
}
