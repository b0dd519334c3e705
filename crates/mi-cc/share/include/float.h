/* Arduino's core needs DECIMAL_DIG in C++, which avr-gcc 5.4's header has only in C. */
#include_next <float.h>

#ifndef DECIMAL_DIG
#define DECIMAL_DIG __DECIMAL_DIG__
#endif
