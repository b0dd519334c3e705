// options: -O2 -S
char is_hot(float degrees) { return degrees > 37.5f; }
char is_off(float volts) { return volts == 0; }
