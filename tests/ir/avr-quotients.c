// options: -mmcu=attiny40 -Os -S
long divide(long a, long b) { return a / b; }
