// options: -Os -S
char first __attribute__((section(".eeprom"))) = 1, second __attribute__((section(".eeprom"))) = 2;
