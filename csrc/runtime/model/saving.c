/* csrc/runtime/model/saving.c: a model's state as bytes, for saved games and rollback.
 *
 * All numbers are 64-bit, in the machine's order, which is little-endian on every target:
 *
 *   "tvmstate", version, checksum of all that follows it, identity, seed
 *   for each feedback: 0; or 1, its extents, and its elements
 *
 * The identity is a hash of the state's names, dtypes and ranks. It leaves the weights out, so a
 * saved game outlives retraining. */
#include "runtime/model/inside.h"

#include <inttypes.h>
#include <string.h>

enum { VERSION = 1 };

typedef struct Header {
    char magic[8];
    uint64_t version, checksum, identity, seed;
} Header;

static const char MAGIC[8] = {'t', 'v', 'm', 's', 't', 'a', 't', 'e'};

/* FNV-1a. */
static uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) {
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * UINT64_C(0x100000001B3);
    }
    return hash;
}

static const uint64_t FIRST_HASH = UINT64_C(0xCBF29CE484222325);

static uint64_t checksum_of(const char *bytes, size_t size) {
    size_t skipped = offsetof(Header, identity);
    return hash_bytes(FIRST_HASH, bytes + skipped, size - skipped);
}

static uint64_t identity_of(const TvmModel *model) {
    uint64_t hash = FIRST_HASH;
    for (int32_t i = 0; i < model->usage->feedback_count; i++) {
        int32_t port = model->usage->feedbacks[i].input;
        const char *name = tvm_model_port_name(&model->face, port);
        const TvmLayout *layout = tvm_model_layout(model, port);
        uint8_t type[] = {layout->dtype.code, layout->dtype.bits, (uint8_t)layout->rank};
        hash = hash_bytes(hash_bytes(hash, name, strlen(name) + 1), type, sizeof type);
    }
    return hash;
}

/* ---- Writing ---- */

/* With no buffer it only counts. */
static void put(char *buffer, size_t *used, const void *bytes, size_t size) {
    if (buffer && size > 0) memcpy(buffer + *used, bytes, size);
    *used += size;
}

/* A cache has gaps, where it will grow. The buffer need not be aligned, so it is no tensor. */
static void put_elements(char *buffer, size_t *used, DLTensor tensor) {
    int64_t size = tvm_element_size(tensor.dtype);
    if (!buffer || tvm_tensor_is_compact(&tensor)) {
        put(buffer, used, tensor.data, (size_t)(tvm_tensor_element_count(&tensor) * size));
        return;
    }
    int64_t count = *tensor.shape++, pitch = *tensor.strides++ * size;
    tensor.ndim--;
    for (int64_t i = 0; i < count; i++, tensor.data = (char *)tensor.data + pitch) {
        put_elements(buffer, used, tensor);
    }
}

static TvmStatus put_tensor(char *buffer, size_t *used, const DLTensor *tensor) {
    TvmTensor *copy = NULL;
    if (buffer && !tvm_is_on_host(tensor)) {
        copy = tvm_tensor_copy_new(tensor, tensor->dtype);
        if (!copy) return TVM_FAILED;
    }
    put_elements(buffer, used, copy ? copy->dl : *tensor);
    tvm_object_release(copy);
    return TVM_OK;
}

static TvmStatus write_state(const TvmModel *model, char *buffer, size_t *used) {
    *used = sizeof(Header);
    for (int32_t i = 0; i < model->usage->feedback_count; i++) {
        const TvmItem *item = model->kept[i].value;
        uint64_t has_value = model->kept[i].has_value;
        put(buffer, used, &has_value, sizeof has_value);
        if (!has_value) continue;
        put(buffer, used, item->shape, tvm_item_tensor(item)->ndim * sizeof(int64_t));
        if (put_tensor(buffer, used, tvm_item_tensor(item))) return TVM_FAILED;
    }
    if (!buffer) return TVM_OK;
    Header header = {{0}, VERSION, 0, identity_of(model), tvm_model_get_seed(model)};
    memcpy(header.magic, MAGIC, sizeof MAGIC);
    memcpy(buffer, &header, sizeof header);
    header.checksum = checksum_of(buffer, *used);
    memcpy(buffer, &header, sizeof header);
    return TVM_OK;
}

TvmStatus tvm_model_get_state(TvmModel *model, void *buffer, size_t capacity, size_t *size) {
    if (tvm_model_enter(model)) return TVM_FAILED;
    TvmStatus status = write_state(model, NULL, size);
    if (buffer && *size > capacity) {
        status = tvm_fail("%s: its state takes %zu bytes, and the buffer has %zu",
                          model->face.program->name, *size, capacity);
    } else if (buffer) {
        status = write_state(model, buffer, size);
    }
    return tvm_model_leave(model, status);
}

/* ---- Reading ---- */

typedef struct Reader {
    const char *next, *end;
} Reader;

static TvmStatus take(Reader *reader, void *bytes, size_t size) {
    if (size > (size_t)(reader->end - reader->next)) return tvm_fail("it is cut short");
    if (bytes && size > 0) memcpy(bytes, reader->next, size);
    reader->next += size;
    return TVM_OK;
}

static TvmStatus read_header(const TvmModel *model, Reader *reader, Header *header) {
    const char *bytes = reader->next;
    if (take(reader, header, sizeof *header) || memcmp(header->magic, MAGIC, sizeof MAGIC) != 0) {
        return tvm_fail("it is not what get_state gave");
    }
    if (header->version != VERSION) {
        return tvm_fail("it has format version %" PRIu64 ", but this runtime reads version %d",
                        header->version, VERSION);
    }
    if (header->checksum != checksum_of(bytes, (size_t)(reader->end - bytes))) {
        return tvm_fail("it is damaged");
    }
    return header->identity == identity_of(model) ? TVM_OK : tvm_fail("it is another model's");
}

/* As bytes, since the elements may lie at any address. */
static TvmStatus fill_item(TvmItem *item, const DLTensor *layout, const char *elements) {
    if (tvm_item_lay_out(item, layout)) return TVM_FAILED;
    DLTensor from = {(void *)elements, {kDLCPU, 0}, 1, {kDLUInt, 8, 1}, &item->bytes, NULL, 0};
    DLTensor to = from;
    to.data = item->storage;
    to.device = tvm_item_tensor(item)->device;
    return tvm_tensor_copy(&to, &from);
}

/* Reads one feedback's record into its `next`; or, with `is_taken`, makes that the state. */
static TvmStatus read_record(TvmModel *model, int32_t index, Reader *reader, bool is_taken) {
    int32_t port = model->usage->feedbacks[index].input;
    const TvmLayout *layout = tvm_model_layout(model, port);
    TvmKept *kept = &model->kept[index];
    uint64_t has_value = 0;
    int64_t shape[TVM_MAX_RANK];
    if (take(reader, &has_value, sizeof has_value)) return TVM_FAILED;
    if (is_taken) *kept = (TvmKept){kept->next, kept->value, has_value != 0, 0, 0};
    if (!has_value) return TVM_OK;

    DLTensor tensor = {.ndim = layout->rank, .dtype = layout->dtype, .shape = shape};
    if (take(reader, shape, layout->rank * sizeof(int64_t)) || tvm_tensor_check_shape(&tensor) ||
        tvm_feedback_check_fits(model, port, &tensor)) {
        return TVM_FAILED;
    }
    size_t size = (size_t)(tvm_tensor_element_count(&tensor) * tvm_element_size(tensor.dtype));
    const char *elements = reader->next;
    if (take(reader, NULL, size)) return TVM_FAILED;
    return is_taken ? TVM_OK : fill_item(kept->next, &tensor, elements);
}

static TvmStatus read_state(TvmModel *model, Reader reader) {
    Header header = {0};
    if (read_header(model, &reader, &header)) return TVM_FAILED;
    /* The first pass meets every failure, so the state is replaced whole or not at all. */
    for (int pass = 0; pass < 2; pass++) {
        Reader records = reader;
        for (int32_t i = 0; i < model->usage->feedback_count; i++) {
            if (read_record(model, i, &records, pass == 1)) return TVM_FAILED;
        }
    }
    *model->instance->generator = header.seed;
    return TVM_OK;
}

TvmStatus tvm_model_set_state(TvmModel *model, const void *bytes, size_t size) {
    if (tvm_model_enter(model)) return TVM_FAILED;
    TvmStatus status = read_state(model, (Reader){bytes, (const char *)bytes + size});
    if (status != TVM_OK) {
        tvm_fail("%s: cannot restore the state: %s", model->face.program->name,
                 tvm_error_message());
    }
    return tvm_model_leave(model, status);
}
