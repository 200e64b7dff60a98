/* spec/standalone/hexagon/start.c: as much of a C library as a program under qemu-hexagon needs.
 * Debian has none for Hexagon. */
#include <stddef.h>
#include <stdint.h>

/* NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl*, performance-no-int-to-ptr) */
enum { WRITE = 64, EXIT = 93, MAP = 222, PROTECT = 226 };
enum { PAGE_BYTES = 1 << 16, READ_AND_WRITE = 3, PRIVATE_AND_ANONYMOUS = 0x22 };

int main(void);
/* Linux takes the number in r6, and the arguments where a function gets them. */
intptr_t system_call(intptr_t a, intptr_t b, intptr_t c, intptr_t d, intptr_t e, intptr_t number);
#ifdef __hexagon__
__asm__(".text\nsystem_call:\n r6 = r5\n r5 = #0\n trap0(#1)\n jumpr r31");
#endif

void _start(void) {
    system_call(main(), 0, 0, 0, 0, EXIT);
}

void *memcpy(void *to, const void *from, size_t bytes) {
    for (size_t i = 0; i < bytes; i++)
        ((char *)to)[i] = ((const char *)from)[i];
    return to;
}

void *memset(void *to, int byte, size_t bytes) {
    for (size_t i = 0; i < bytes; i++)
        ((char *)to)[i] = (char)byte;
    return to;
}

void __hexagon_memcpy_likely_aligned_min32bytes_mult8bytes(void *to, const void *from,
                                                           size_t bytes) {
    memcpy(to, from, bytes);
}

void board_print(const char *text) {
    intptr_t length = 0;
    while (text[length])
        length++;
    system_call(1, (intptr_t)text, length, 0, 0, WRITE);
}

/* A copy that ends where memory does. */
const void *board_fenced(const void *from, size_t bytes) {
    intptr_t room = ((intptr_t)bytes + PAGE_BYTES) & -PAGE_BYTES;
    intptr_t end =
        system_call(0, room + PAGE_BYTES, READ_AND_WRITE, PRIVATE_AND_ANONYMOUS, -1, MAP) + room;
    system_call(end, PAGE_BYTES, 0, 0, 0, PROTECT);
    return memcpy((char *)end - bytes, from, bytes);
}
/* NOLINTEND(bugprone-reserved-identifier, cert-dcl*, performance-no-int-to-ptr) */
