// options: -O2 -S
float divide(float a, float b) { return a / b; }
