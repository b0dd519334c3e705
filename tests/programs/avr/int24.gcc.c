__int24 from_gcc(long long a, long long b, __int24 c, __int24 d, char e) { return a + b + c + d + e; }
