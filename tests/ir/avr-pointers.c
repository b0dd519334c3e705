// options: -O2 -S
struct pair { char first, second; };
void take(char *, char *);
void repeat(struct pair *both, char count) { while (count--) take(&both->first, &both->second); }
