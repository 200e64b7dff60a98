/* csrc/runtime/dtype.c: the element types and their names. */
#include "runtime/dtype.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct NamedType {
    const char *name;
    uint8_t code;
    uint8_t bits;
} NamedType;

static const NamedType named_types[] = {
    {"float32", kDLFloat, 32},   {"float64", kDLFloat, 64}, {"float16", kDLFloat, 16},
    {"bfloat16", kDLBfloat, 16}, {"int8", kDLInt, 8},       {"int16", kDLInt, 16},
    {"int32", kDLInt, 32},       {"int64", kDLInt, 64},     {"uint8", kDLUInt, 8},
    {"uint16", kDLUInt, 16},     {"uint32", kDLUInt, 32},   {"uint64", kDLUInt, 64},
    {"bool", TVM_DTYPE_BOOL, 8},
};
enum { TYPE_COUNT = sizeof named_types / sizeof named_types[0] };

static const char *element_name(DLDataType dtype) {
    for (int i = 0; i < TYPE_COUNT; i++) {
        const NamedType *type = &named_types[i];
        if (type->code == dtype.code && type->bits == dtype.bits) return type->name;
    }
    return NULL;
}

/* The lanes that "" or "x16" stands for; 0 for any other text. */
static uint16_t parse_lanes(const char *suffix) {
    if (suffix[0] == '\0') return 1;
    if (suffix[0] != 'x' || suffix[1] < '1' || suffix[1] > '9') return 0;
    char *end;
    unsigned long lanes = strtoul(suffix + 1, &end, 10);
    return *end == '\0' && lanes <= UINT16_MAX ? (uint16_t)lanes : 0;
}

TvmStatus tvm_dtype_parse(const char *name, DLDataType *dtype) {
    for (int i = 0; i < TYPE_COUNT; i++) {
        const NamedType *type = &named_types[i];
        size_t length = strlen(type->name);
        uint16_t lanes = strncmp(name, type->name, length) == 0 ? parse_lanes(name + length) : 0;
        if (lanes > 0) {
            *dtype = (DLDataType){.code = type->code, .bits = type->bits, .lanes = lanes};
            return TVM_OK;
        }
    }
    return tvm_fail("unknown dtype '%s'; choose one of: bool, int8, int16, int32, int64, uint8, "
                    "uint16, uint32, uint64, float16, bfloat16, float32, float64",
                    name);
}

const char *tvm_dtype_name(DLDataType dtype, char buffer[TVM_DTYPE_NAME_SIZE]) {
    const char *name = dtype.bits == 0 ? "void" : element_name(dtype);
    if (!name) {
        snprintf(buffer, TVM_DTYPE_NAME_SIZE, "code %d of %d bits", dtype.code, dtype.bits);
    } else if (dtype.lanes > 1) {
        snprintf(buffer, TVM_DTYPE_NAME_SIZE, "%sx%d", name, dtype.lanes);
    } else {
        memcpy(buffer, name, strlen(name) + 1);
    }
    return buffer;
}

TvmStatus tvm_dtype_check_element(DLDataType dtype) {
    if (dtype.lanes == 1 && element_name(dtype)) return TVM_OK;
    char name[TVM_DTYPE_NAME_SIZE];
    return tvm_fail("a tensor cannot have elements of dtype %s", tvm_dtype_name(dtype, name));
}
