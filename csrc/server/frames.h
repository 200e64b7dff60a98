/* csrc/server/frames.h: finding requests among the bytes of a line, and sending replies.
 *
 * docs/remote.md has the layout. Nothing here needs a system or a heap. */
#ifndef TVM_SERVER_FRAMES_H
#define TVM_SERVER_FRAMES_H

#include "tvm/server.h"

enum { TVM_PROTOCOL_VERSION = 1 };
#define TVM_MOST_PAYLOAD_BYTES (UINT64_C(8) << 30)

typedef enum TvmFrameKind {
    TVM_FRAME_STARTED, /* the server has just started */
    TVM_FRAME_PRESENT, /* it has seen the probe */
    TVM_FRAME_REQUEST,
    TVM_FRAME_RESULT,
    TVM_FRAME_FAILURE, /* the payload is a message */
    TVM_FRAME_DAMAGED  /* a request did not fit its checksums */
} TvmFrameKind;

/* As it is sent, by a little-endian machine. */
typedef struct TvmFrame {
    char magic[4];
    uint8_t version, kind;
    uint16_t sequence;
    uint64_t size, payload_checksum;
    uint64_t checksum; /* of the fields above */
} TvmFrame;

/* Skips to the next sound header of a request, answering probes and reporting damage on the way.
 * False if the line has ended. A payload that is not received is skipped by the next call. */
bool tvm_frame_await(const TvmLine *line, TvmFrame *request);
/* Reads its payload. False if that did not arrive intact, which has then been dealt with. */
bool tvm_frame_receive(const TvmLine *line, const TvmFrame *request, void *payload);
void tvm_frame_send(const TvmLine *line, TvmFrameKind kind, uint16_t sequence, const void *payload,
                    size_t size);
void tvm_frame_send_failure(const TvmLine *line, const TvmFrame *request, const char *message);

#endif
