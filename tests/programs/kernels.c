// Loops, frames and memory, with all that they do folded into the result. The mutation test changes their code.
typedef unsigned word;

word window(word seed, word step) {
    unsigned char ring[8];
    for (word i = 0; i < 8; i++) ring[i] = seed += step;
    word sum = 0;
    for (word i = 0; i < (step & 7) + 2; i++) {
        ring[(seed + i) & 7] += i;
        sum = (sum << 1) + ring[(step ^ i) & 7];
    }
    return sum;
}

word crowd(word a, word b) {
    word c = a ^ 5, d = b + 7, e = a + b, f = a - b, g = ~a, h = b ^ 77, i = a + 9, j = b - 3;
    for (word round = (a & 3) + 1; round; round--) {
        a += j; b ^= a; c += b; d ^= c; e += d; f ^= e; g += f; h ^= g; i += h; j ^= i;
    }
    return a + b - c + d - e + f - g + h - i + j;
}

word choose(word a, word b) {
    word table[4];
    table[0] = a; table[1] = b; table[2] = a + b; table[3] = 9;
    if (a < b) table[a & 3] = b - a;
    else if (b & 4) table[b & 3] ^= a;
    return table[(a >> 2) & 3] + (table[(b >> 2) & 3] << 1);
}
