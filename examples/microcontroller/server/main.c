/* examples/microcontroller/server/main.c: serves the export `model` over the first UART of Arm's
 * MPS2 board. For another chip, only the three functions of the line change. */
#include "tvm/server.h"

#include "model.h"

#include "../board.h"

typedef struct Uart {
    uint32_t data, state, control, interrupts, divider;
} Uart;

typedef struct Timer {
    uint32_t control, value, reload;
} Timer;

#define UART ((volatile Uart *)0x40004000)
#define TIMER ((volatile Timer *)0x40000000)
#define ENABLE_INTERRUPTS (*(volatile uint32_t *)0xE000E100)
#define CLEAR_PENDING_INTERRUPTS (*(volatile uint32_t *)0xE000E280)

enum { CLOCK_HERTZ = 25000000, BAUD = 115200 };
enum { SENDING = 1, RECEIVING = 2, RECEIVE_INTERRUPT_ENABLED = 8, UART_RECEIVE_LINE = 1 };

static size_t receive(void *user, void *into, size_t most) {
    (void)user, (void)most;
    while (!(UART->state & RECEIVING)) {
        __asm__ volatile("wfi"); /* a pending interrupt wakes it, though all are masked */
        UART->interrupts = RECEIVING;
        CLEAR_PENDING_INTERRUPTS = UART_RECEIVE_LINE;
    }
    *(uint8_t *)into = (uint8_t)UART->data;
    return 1;
}

static void send(void *user, const void *bytes, size_t size) {
    (void)user;
    for (size_t i = 0; i < size; i++) {
        while (UART->state & SENDING)
            continue;
        UART->data = ((const uint8_t *)bytes)[i];
    }
}

/* The timer counts down, and wraps after 171 seconds. */
static double seconds(void *user) {
    static uint64_t ticks;
    static uint32_t latest;
    (void)user;
    uint32_t now = TIMER->value;
    ticks += latest - now;
    latest = now;
    return (double)ticks / CLOCK_HERTZ;
}

static _Alignas(MODEL_ALIGN) char arena[MODEL_ARENA_BYTES];
static _Alignas(TVM_SERVER_ALIGN) char buffer[MODEL_SERVER_BYTES];

int main(void) {
    __asm__ volatile("cpsid i");
    TIMER->reload = UINT32_MAX;
    TIMER->control = 1;
    UART->divider = CLOCK_HERTZ / BAUD;
    UART->control = SENDING | RECEIVING | RECEIVE_INTERRUPT_ENABLED;
    ENABLE_INTERRUPTS = UART_RECEIVE_LINE;
    tvm_serve_export(&(TvmLine){receive, send, seconds, NULL}, &model_served, arena, buffer,
                     sizeof buffer);
    return 0;
}
