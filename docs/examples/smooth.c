// clang-22 --target=avr -mmcu=atmega328p -Os -fno-ident -S -emit-llvm smooth.c -o - |
//   llc-22 -mcpu=atmega328p -simplify-mir -stop-before=avr-expand-pseudo -o smooth.mir
unsigned smooth(unsigned *average, unsigned sample) { return *average = (*average + sample) / 2; }
