// options: -Os -S
extern char grid[9][9];
int count(int n) { for (int i = 0; i < 50; i++) n += 3; return n; }
void seek(void) { for (int i = 0; i < 9; i++) for (int j = 0; j < 9; j++) if (grid[i][j]) return; }
void fill(void) { char unread[40], *p = unread; for (char i = 0; i < 40; i++) *p++ = i; }
