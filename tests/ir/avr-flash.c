// options: -Os -S
struct pair { char a, b, c; };
void get(struct pair *to, const __flash struct pair *from) { *to = *from; }
