/* csrc/frontend/tensorflow/checksum.c: the checksum of a checkpoint's blocks and tensors. */
#include "ir/register.h"

#include <pthread.h>
#include <string.h>

static const uint32_t CASTAGNOLI = 0x82f63b78U, MASK = 0xa282ead8U;

/* Row n is the effect of a byte that n more follow. */
static uint32_t effects[8][256];

static void tabulate(void) {
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t sum = byte;
        for (int row = 0; row < 8; row++) {
            for (int bit = 0; bit < 8; bit++)
                sum = sum >> 1 ^ (sum & 1 ? CASTAGNOLI : 0);
            effects[row][byte] = sum;
        }
    }
}

/* (bytes): their CRC-32C, rotated and offset as LevelDB stores it. */
TVM_REGISTER(tensorflow_checksum, "tensorflow.checksum") {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, tabulate);
    const TvmString *bytes = tvm_arg_object(args, 0, TVM_TYPE_STRING);
    uint32_t sum = UINT32_MAX;
    size_t done = 0;
    for (; done + 8 <= bytes->size; done += 8) {
        uint64_t word;
        memcpy(&word, bytes->data + done, sizeof word);
        word ^= sum;
        sum = 0;
        for (int place = 0; place < 8; place++)
            sum ^= effects[7 - place][word >> 8 * place & 0xff];
    }
    for (; done < bytes->size; done++)
        sum = sum >> 8 ^ effects[0][(sum ^ (uint8_t)bytes->data[done]) & 0xff];
    sum = ~sum;
    return tvm_value_int((uint32_t)((sum >> 15 | sum << 17) + MASK));
}
