/* examples/microcontroller/board.c: start-up for a Cortex-M4, and output by semihosting, which an
 * emulator or a debug probe serves. */
#include "board.h"

#include <stdint.h>
#include <string.h>

enum { WRITE_TEXT = 0x04, EXIT_WITH_STATUS = 0x20, APPLICATION_EXIT = 0x20026, FAULT_STATUS = 99 };

#define COPROCESSOR_ACCESS (*(volatile uint32_t *)0xE000ED88)
#define FULL_ACCESS_TO_FPU (0xFU << 20)

/* From board.ld. */
extern char data_start[], data_end[], data_in_flash[], bss_start[], bss_end[], stack_top[];

static void call_host(uint32_t operation, const void *argument) {
    register uint32_t r0 __asm__("r0") = operation;
    register const void *r1 __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xAB" : "+r"(r0) : "r"(r1) : "memory");
}

void board_print(const char *text) {
    call_host(WRITE_TEXT, text);
}

static void stop(int status) {
    const uint32_t reason[] = {APPLICATION_EXIT, (uint32_t)status};
    for (;;)
        call_host(EXIT_WITH_STATUS, reason);
}

static void fault(void) {
    board_print("fault\n");
    stop(FAULT_STATUS);
}

void reset(void) {
    COPROCESSOR_ACCESS |= FULL_ACCESS_TO_FPU;
    __asm__ volatile("dsb\n isb" ::: "memory");
    memcpy(data_start, data_in_flash, (size_t)(data_end - data_start));
    memset(bss_start, 0, (size_t)(bss_end - bss_start));
    stop(main());
}

__attribute__((section(".vectors"), used)) static const struct {
    char *stack;
    void (*reset)(void), (*non_maskable)(void), (*hard_fault)(void);
} vectors = {stack_top, reset, fault, fault};
