// options: -Os -S
char *clock = "00:00", *title = "Time";
char set(char hour) { return clock[1] = hour + title[0]; }
