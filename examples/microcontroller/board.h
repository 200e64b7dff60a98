/* examples/microcontroller/board.h: what the program asks of its board. */
#ifndef BOARD_H
#define BOARD_H

/* Runs after reset. Its result becomes the emulator's exit status. */
int main(void);
void board_print(const char *text);

#endif
