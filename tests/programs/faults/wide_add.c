// On Thumb-2 this has a t2ADC that llc cannot read back.
long long add(long long a, long long b) { return a + b; }
