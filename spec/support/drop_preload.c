/* spec/support/drop_preload.c: preloaded beside a sanitizer, it keeps both out of the programs
 * that a spec starts, whose leaks are not ours. */
#include <stdlib.h>

__attribute__((constructor)) static void drop_preload(void) {
    unsetenv("LD_PRELOAD");
}
