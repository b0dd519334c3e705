// Start-up for newlib on qemu-system-arm -M mps3-an547. Output and exit use semihosting.
#include <stdlib.h>
#include <sys/stat.h>

enum { WRITE_CHAR = 3, WRITE_STRING = 4, EXIT_WITH_STATUS = 0x20, APPLICATION_EXIT = 0x20026 };

static void host(long operation, const void *argument) {
  register long r0 __asm__("r0") = operation;
  register const void *r1 __asm__("r1") = argument;
  __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
}

int _write(int file, const char *bytes, int count) {
  for (int i = 0; i < count; i++) host(WRITE_CHAR, bytes + i);
  return count;
}
void _exit(int status) {
  long block[] = {APPLICATION_EXIT, status};
  for (;;) host(EXIT_WITH_STATUS, block);
}
void *_sbrk(long size) {
  static char *top = (char *)0x60000000;
  return (top += size) - size;
}
int _read(int file, void *bytes, int count) { return 0; }
int _close(int file) { return -1; }
int _lseek(int file, int offset, int whence) { return -1; }
int _fstat(int file, struct stat *info) { return info->st_mode = S_IFCHR, 0; }
int _isatty(int file) { return 1; }
int _getpid(void) { return 1; }
int _kill(int pid, int signal) { _exit(128 + signal); }
void _init(void) {}
void _fini(void) {}

extern int main(void);
extern void __libc_init_array(void);

// Not inlined: it may use floating-point registers, which _start has to switch on first.
__attribute__((noinline)) static void run(void) {
  __libc_init_array();
  exit(main());
}

void _start(void) {
  *(volatile long *)0xE000ED88 |= 15 << 20; // CPACR: FPU and MVE
  *(volatile long *)0xE000ED14 |= 1 << 19;  // CCR: low-overhead branches
  __asm__ volatile("dsb\n isb" ::: "memory");
  run();
}

static void fault(void) {
  host(WRITE_STRING, "[fault]\n");
  _exit(99);
}

void systick(void) __attribute__((weak, alias("fault")));

__attribute__((section(".vectors"), used)) const void *const vectors[] = {
    (void *)0x21400000, _start, fault, fault, fault, fault, fault, fault, [15] = systick};
