/* printf and its kin for a whole program whose formats are all known. The pass avr-cut-printf answers HAS, and then
   optimises what is left. It lets through only what prints as avr-libc's vfprintf does. */
#include <limits.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>

/* Whether a format has this flag or conversion. `w` is a width, `:` the precision of a number,
   `F` a format in flash, and `R` one in RAM. `P` says that only these functions would need avr-libc's `fputc`. */
_Bool __mi_formats_have(char feature);
#define HAS __mi_formats_have
#define IS(letter) (HAS(letter) && c == (letter))
#define HAS_HEX (HAS('x') || HAS('X') || HAS('p'))
#define READ(pointer, is_in_flash) ((is_in_flash) ? *(const __flash char *)(uintptr_t)(pointer) : *(pointer))
#define NEXT() (format++, READ(format - 1, HAS('F') && (!HAS('R') || is_in_flash)))

#define PUT(c, stream) (HAS('P') ? __mi_putc(c, stream) : (void)fputc(c, stream))

/* `fputc` for a stream that may be written, where nobody needs the result. */
void __mi_putc(char c, FILE *stream) {
  if (stream->flags & __SSTR) {
    if (stream->len < stream->size)
      *stream->buf++ = c;
  } else if (stream->put(c, stream)) {
    return;
  }
  stream->len++;
}

int __mi_vfprintf(FILE *stream, const char *format, va_list arguments, _Bool is_in_flash) {
  stream->len = 0;
  if (!(stream->flags & __SWR))
    return EOF;
  for (char c; (c = NEXT());) {
    if (c != '%' || (c = NEXT(), IS('%'))) {
      PUT(c, stream);
      continue;
    }
    /* `mark` is the letter of `0x` or `0X`. */
    char sign = 0, mark = 0, fill = ' ';
    _Bool is_left = 0, is_long = 0, is_flash_text = 0;
    uint8_t width = 0;
    unsigned most = UINT_MAX;
    for (; IS('-') || IS('0') || IS('+') || IS(' ') || IS('#'); c = NEXT()) {
      if (IS('-'))
        is_left = 1;
      else if (IS('+') || IS(' '))
        sign = HAS(' ') ? sign | c : c;
      else if (IS('#'))
        mark = 1;
      else
        fill = '0';
    }
    for (; HAS('w') && c >= '0' && c <= '9'; c = NEXT())
      width = 10 * width + c - '0';
    if ((HAS('.') || HAS(':')) && c == '.')
      for (most = 0; c = NEXT(), c >= '0' && c <= '9';)
        most = 10 * most + c - '0';
    if (IS('l'))
      is_long = 1, c = NEXT();
    while (IS('h'))
      c = NEXT();
    if (IS('p'))
      mark = 1, c = 'x';

    /* Each conversion leaves a text that ends with a zero, but for %c, which may print one. */
    char digits[12], *text = digits + sizeof digits - 1;
    _Bool is_letter = IS('c');
    *text = 0;
    if (is_letter) {
      *--text = va_arg(arguments, int);
    } else if (IS('s') || IS('S')) {
      text = va_arg(arguments, char *), is_flash_text = IS('S');
    } else if (HAS('d') || HAS('u') || HAS('o') || HAS_HEX) {
      _Bool is_signed = HAS('d') && (c == 'd' || c == 'i');
      uint8_t base = IS('o') ? 8 : ((HAS('x') || HAS('p')) && c == 'x') || IS('X') ? 16 : 10;
      unsigned long number = is_long ? va_arg(arguments, long) : is_signed ? (long)va_arg(arguments, int) : (long)va_arg(arguments, unsigned);
      if (is_signed && (long)number < 0)
        sign = '-', number = -number;
      mark = mark && number ? c : 0;
      do {
        uint8_t digit = HAS('l') ? number % base : (unsigned)number % base;
        number = HAS('l') ? number / base : (unsigned)number / base;
        *--text = HAS_HEX && digit > 9 ? digit + c - ('x' - 'a' + 10) : digit + '0';
      } while (number);
      if (HAS(':') && most != UINT_MAX) {
        while (digits + sizeof digits - 1 - text < (int)most)
          *--text = '0';
        fill = ' ', most = UINT_MAX;
      }
    }

    if (HAS('w')) {
      for (unsigned length = 0; width && (is_letter ? !length : (!HAS('.') || length < most) && READ(text + length, is_flash_text)); length++)
        width--;
      width -= width && sign;
      if (mark)
        width = width > 2 ? width - 2 : 0;
      for (; width && !is_left && fill == ' '; width--)
        PUT(' ', stream);
    }
    if (sign)
      PUT(sign, stream);
    if (mark)
      PUT('0', stream), PUT(mark, stream);
    for (; HAS('0') && width && !is_left; width--)
      PUT('0', stream);
    for (; (!HAS('.') || most--) && ((c = READ(text, is_flash_text)) || is_letter); text++, is_letter = 0)
      PUT(c, stream);
    for (; HAS('-') && width; width--)
      PUT(' ', stream);
  }
  return stream->len;
}

#define PRINT(stream, is_in_flash) \
  va_list arguments; \
  va_start(arguments, format); \
  int count = __mi_vfprintf(stream, format, arguments, is_in_flash); \
  va_end(arguments)
#define OPEN(room) \
  FILE file; \
  file.buf = buffer, file.flags = __SWR | __SSTR, file.size = (room)

#define FAMILY(suffix, is_in_flash) \
  int __mi_printf##suffix(const char *format, ...) { PRINT(stdout, is_in_flash); return count; } \
  int __mi_fprintf##suffix(FILE *stream, const char *format, ...) { PRINT(stream, is_in_flash); return count; } \
  int __mi_sprintf##suffix(char *buffer, const char *format, ...) { \
    OPEN(INT_MAX); \
    PRINT(&file, is_in_flash); \
    buffer[count] = 0; \
    return count; \
  } \
  int __mi_snprintf##suffix(char *buffer, size_t size, const char *format, ...) { \
    OPEN((int)size < 0 ? INT_MAX : (int)size - 1); \
    PRINT(&file, is_in_flash); \
    if (file.size >= 0) \
      buffer[count < file.size ? count : file.size] = 0; \
    return count; \
  } \
  int __mi_puts##suffix(const char *text) { \
    if (!(stdout->flags & __SWR)) \
      return EOF; \
    for (int status = 0;; text++) { \
      char c = READ(text, is_in_flash); \
      if (stdout->put(c ? c : '\n', stdout)) \
        status = EOF; \
      if (!c) \
        return status; \
    } \
  }
FAMILY(, 0)
FAMILY(_P, 1)
