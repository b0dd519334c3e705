// mcu: atmega1284p
// dialect: gcc
// gcc's <stdatomic.h> works on clang's built-in functions.
#include <stdatomic.h>
#include <stdlib.h>

atomic_int count;
atomic_flag busy = ATOMIC_FLAG_INIT;

int main(void) {
  int expected = 5;
  atomic_store(&count, 3);
  if (atomic_fetch_add(&count, 2) != 3 || !atomic_compare_exchange_strong(&count, &expected, 9) || atomic_load(&count) != 9) abort();
  if (atomic_flag_test_and_set(&busy) || !atomic_flag_test_and_set(&busy)) abort();
}
