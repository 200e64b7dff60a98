/* csrc/server/frames.c: the framing of the remote protocol. */
#include "server/frames.h"

#include "runtime/module/checksum.h"

#include <string.h>

/* Each direction has its own, so that a terminal's echo is only noise. */
static const char request_magic[4] = {'\xF6', 'T', 'V', 'M'};
static const char reply_magic[4] = {'\xF5', 'T', 'V', 'M'};
/* It is harmless to a terminal that is not raw yet, and to a shell. */
static const char probe[] = "# tvm-server, are you there?\n";

enum { PROBE_SIZE = sizeof probe - 1 };
_Static_assert(sizeof(TvmFrame) == 32 && PROBE_SIZE <= sizeof(TvmFrame), "the window holds both");

static uint64_t header_checksum(const TvmFrame *frame) {
    return tvm_checksum(0, frame, offsetof(TvmFrame, checksum));
}

void tvm_frame_send(const TvmLine *line, TvmFrameKind kind, uint16_t sequence, const void *payload,
                    size_t size) {
    TvmFrame frame = {.version = TVM_PROTOCOL_VERSION,
                      .kind = (uint8_t)kind,
                      .sequence = sequence,
                      .size = size,
                      .payload_checksum = tvm_checksum(0, payload, size)};
    memcpy(frame.magic, reply_magic, sizeof frame.magic);
    frame.checksum = header_checksum(&frame);
    line->write(line->user, &frame, sizeof frame);
    if (size > 0) line->write(line->user, payload, size);
}

void tvm_frame_send_failure(const TvmLine *line, const TvmFrame *request, const char *message) {
    tvm_frame_send(line, TVM_FRAME_FAILURE, request->sequence, message, strlen(message));
}

static bool answers_probe(const TvmLine *line, const char *arrived, size_t size) {
    if (size < PROBE_SIZE || memcmp(arrived + size - PROBE_SIZE, probe, PROBE_SIZE) != 0)
        return false;
    tvm_frame_send(line, TVM_FRAME_PRESENT, 0, NULL, 0);
    return true;
}

bool tvm_frame_await(const TvmLine *line, TvmFrame *request) {
    char window[sizeof *request] = {0};
    for (;;) {
        memmove(window, window + 1, sizeof window - 1);
        if (line->read(line->user, &window[sizeof window - 1], 1) == 0) return false;
        if (answers_probe(line, window, sizeof window)) continue;
        if (memcmp(window, request_magic, sizeof request_magic) != 0) continue;
        memcpy(request, window, sizeof window);
        if (request->checksum != header_checksum(request))
            tvm_frame_send(line, TVM_FRAME_DAMAGED, 0, NULL, 0);
        else if (request->version != TVM_PROTOCOL_VERSION || request->kind != TVM_FRAME_REQUEST)
            tvm_frame_send_failure(line, request, "the request is of another protocol version");
        else
            return true;
    }
}

/* A server on a serial line outlives its clients, and one may have died inside a frame. The next
 * one's probe is then the last thing to arrive, so a payload's own last bytes are never one. */
bool tvm_frame_receive(const TvmLine *line, const TvmFrame *request, void *payload) {
    size_t size = (size_t)request->size;
    for (size_t done = 0; done < size;) {
        size_t count = line->read(line->user, (char *)payload + done, size - done);
        done += count;
        if (count == 0 || (done < size && answers_probe(line, payload, done))) return false;
    }
    if (tvm_checksum(0, payload, size) == request->payload_checksum) return true;
    tvm_frame_send(line, TVM_FRAME_DAMAGED, request->sequence, NULL, 0);
    return false;
}
