/* csrc/frontend/protobuf.c: messages as maps and arrays, for the readers that are written in Lua.
 */
#include "frontend/protobuf.h"

#include "frontend/coreml/schema.pb-c.h"
#include "frontend/tensorflow/schema.pb-c.h"
#include "ir/error.h"
#include "ir/pool.h"
#include "ir/register.h"

#include <string.h>

/* The messages that a reader may ask for by their full names. */
static const ProtobufCMessageDescriptor *const messages[] = {
    &tvm_coreml__model__descriptor,
    &tvm_coreml__network__descriptor,
    &tvm_tensorflow__graph__descriptor,
    &tvm_tensorflow__saved_model__descriptor,
    &tvm_tensorflow__bundle_header__descriptor,
    &tvm_tensorflow__bundle_entry__descriptor,
};

typedef struct Conversion {
    TvmProtobufOverride override;
    void *data;
} Conversion;

TvmValue tvm_protobuf_convert_bytes(ProtobufCBinaryData bytes) {
    const char *data = bytes.len > 0 ? (const char *)bytes.data : "";
    return tvm_value_object(tvm_string_of(data, bytes.len));
}

static size_t item_size(ProtobufCType type) {
    switch (type) {
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_UINT64:
    case PROTOBUF_C_TYPE_DOUBLE: return sizeof(int64_t);
    case PROTOBUF_C_TYPE_BYTES: return sizeof(ProtobufCBinaryData);
    case PROTOBUF_C_TYPE_MESSAGE: return sizeof(void *);
    default: return sizeof(int32_t);
    }
}

static TvmValue convert_item(const ProtobufCFieldDescriptor *field, const void *item,
                             Conversion how) {
    TvmValue own = how.override ? how.override(field, item, how.data) : tvm_value_none();
    if (own.type != TVM_TYPE_NONE) return own;
    switch (field->type) {
    case PROTOBUF_C_TYPE_BOOL: return tvm_value_bool(*(const protobuf_c_boolean *)item != 0);
    case PROTOBUF_C_TYPE_INT32: return tvm_value_int(*(const int32_t *)item);
    case PROTOBUF_C_TYPE_UINT32:
    case PROTOBUF_C_TYPE_FIXED32: return tvm_value_int(*(const uint32_t *)item);
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_UINT64: return tvm_value_int(*(const int64_t *)item);
    case PROTOBUF_C_TYPE_FLOAT: return tvm_value_float(*(const float *)item);
    case PROTOBUF_C_TYPE_DOUBLE: return tvm_value_float(*(const double *)item);
    case PROTOBUF_C_TYPE_BYTES:
        return tvm_protobuf_convert_bytes(*(const ProtobufCBinaryData *)item);
    case PROTOBUF_C_TYPE_MESSAGE:
        return tvm_protobuf_convert(*(ProtobufCMessage *const *)item, how.override, how.data);
    default: tvm_raise("field '%s' of a schema has a type that is not converted", field->name);
    }
}

/* None if the field is absent. */
static TvmValue convert_field(const ProtobufCMessage *message,
                              const ProtobufCFieldDescriptor *field, Conversion how) {
    const void *member = (const char *)message + field->offset;
    const void *quantifier = (const char *)message + field->quantifier_offset;
    if (field->label != PROTOBUF_C_LABEL_REPEATED) {
        bool present = field->type == PROTOBUF_C_TYPE_MESSAGE
                           ? *(const void *const *)member != NULL
                           : *(const protobuf_c_boolean *)quantifier;
        return present ? convert_item(field, member, how) : tvm_value_none();
    }
    size_t count = *(const size_t *)quantifier;
    TvmArray *array = tvm_array_of(NULL, (int64_t)count);
    for (size_t index = 0; index < count; index++) {
        size_t mark = tvm_pool_mark();
        const char *item = *(const char *const *)member + index * item_size(field->type);
        array->items[index] = tvm_value_retain(convert_item(field, item, how));
        tvm_pool_drain(mark);
    }
    return tvm_value_object(array);
}

TvmValue tvm_protobuf_convert(const ProtobufCMessage *message, TvmProtobufOverride override,
                              void *data) {
    const ProtobufCMessageDescriptor *descriptor = message->descriptor;
    TvmString **keys = TVM_ALLOCATE(TvmString *, descriptor->n_fields + 1);
    TvmValue *values = TVM_ALLOCATE(TvmValue, descriptor->n_fields + 1);
    int64_t count = 0;
    for (unsigned index = 0; index < descriptor->n_fields; index++) {
        const ProtobufCFieldDescriptor *field = &descriptor->fields[index];
        values[count] = convert_field(message, field, (Conversion){override, data});
        if (values[count].type != TVM_TYPE_NONE) keys[count++] = tvm_string(field->name);
    }
    return tvm_value_object(tvm_map_of(keys, values, count));
}

static const ProtobufCMessageDescriptor *descriptor_named(const char *name) {
    for (size_t index = 0; index < sizeof messages / sizeof(void *); index++)
        if (strcmp(messages[index]->name, name) == 0) return messages[index];
    tvm_raise("no schema has the message '%s'", name);
}

/* (message, path, what): what a whole file holds. `what` is such as "a SavedModel". */
TVM_REGISTER(protobuf_read, "protobuf.read") {
    const ProtobufCMessageDescriptor *descriptor = descriptor_named(tvm_arg_string(args, 0));
    return tvm_protobuf_convert(
        tvm_model_file_unpack(tvm_arg_string(args, 1), descriptor, tvm_arg_string(args, 2)), NULL,
        NULL);
}

/* (message, bytes): what they hold, or none if they are damaged. */
TVM_REGISTER(protobuf_decode, "protobuf.decode") {
    const TvmString *bytes = tvm_arg_object(args, 1, TVM_TYPE_STRING);
    ProtobufCMessage *message = protobuf_c_message_unpack(
        descriptor_named(tvm_arg_string(args, 0)), NULL, bytes->size, (const uint8_t *)bytes->data);
    if (!message) return tvm_value_none();
    tvm_pool_defer(tvm_model_file_free_message, message);
    return tvm_protobuf_convert(message, NULL, NULL);
}
