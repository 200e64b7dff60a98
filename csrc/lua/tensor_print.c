/* csrc/lua/tensor_print.c: a tensor as text, with the middle of a large one left out.
 *
 *   tensor float32 { 2, 3 }
 *   { { 1, 2, 3 },
 *     { 4, 5, 6 } } */
#include "lua/tensor.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

/* A tensor with more elements than SHOWN_WHOLE shows EDGE at each end of an axis. */
enum { SHOWN_WHOLE = 200, EDGE = 3, MOST_SHOWN = 1300, NUMBER_SIZE = 32 };

typedef struct Printer {
    const DLTensor *tensor;
    bool abridges;
    int shown;
    luaL_Buffer text;
} Printer;

/* Lua has a reader of numbers already, and MinGW's strtod would add 14 KB. */
static TvmValue read_number(lua_State *L, const char *text) {
    lua_pushstring(L, text);
    double number = lua_tonumber(L, -1);
    lua_pop(L, 1);
    return tvm_value_float(number);
}

/* The fewest digits that read back as the same element, but enough that 1000 is not 1e+03. */
static void format_float(lua_State *L, DLDataType dtype, const char *address,
                         char text[NUMBER_SIZE]) {
    double number = tvm_element_load(dtype, address).as_float;
    for (int digits = dtype.bits == 16 && fabs(number) < 1000 ? 3 : 6; digits <= 17; digits++) {
        snprintf(text, NUMBER_SIZE, "%.*g", digits, number);
        int64_t read_back;
        tvm_element_store(dtype, &read_back, read_number(L, text));
        if (memcmp(&read_back, address, (size_t)tvm_element_size(dtype)) == 0) break;
    }
    char *comma = strchr(text, ','); /* a locale's decimal comma would read as a second element */
    if (comma) *comma = '.';
}

static void print_element(Printer *printer, const char *address) {
    DLDataType dtype = printer->tensor->dtype;
    TvmValue value = tvm_element_load(dtype, address);
    char text[NUMBER_SIZE];
    if (value.type == TVM_TYPE_FLOAT) {
        format_float(printer->text.L, dtype, address, text);
    } else if (value.type == TVM_TYPE_BOOL) {
        snprintf(text, sizeof text, "%s", value.as_int ? "true" : "false");
    } else if (dtype.code == kDLUInt) {
        snprintf(text, sizeof text, "%" PRIu64, (uint64_t)value.as_int);
    } else {
        snprintf(text, sizeof text, "%" PRId64, value.as_int);
    }
    luaL_addstring(&printer->text, text);
    printer->shown++;
}

static void print_separator(Printer *printer, int axis) {
    bool is_innermost = axis == printer->tensor->ndim - 1;
    luaL_addstring(&printer->text, is_innermost ? ", " : ",\n");
    for (int level = 0; !is_innermost && level <= axis; level++) {
        luaL_addstring(&printer->text, "  ");
    }
}

static void print_rows(Printer *printer, const char *address, int axis) {
    const DLTensor *tensor = printer->tensor;
    if (axis == tensor->ndim) {
        print_element(printer, address);
        return;
    }
    int64_t extent = tensor->shape[axis];
    int64_t step = tensor->strides[axis] * tvm_element_size(tensor->dtype);
    luaL_addstring(&printer->text, "{ ");
    for (int64_t i = 0; i < extent; i++) {
        if (i > 0) print_separator(printer, axis);
        if (printer->shown >= MOST_SHOWN) {
            luaL_addstring(&printer->text, "...");
            break;
        }
        if (printer->abridges && i == EDGE && extent - EDGE > EDGE) {
            luaL_addstring(&printer->text, "...");
            i = extent - EDGE - 1;
        } else {
            print_rows(printer, address + i * step, axis + 1);
        }
    }
    luaL_addstring(&printer->text, " }");
}

static int tensor_to_string(lua_State *L) {
    const TvmTensor *self = tvm_lua_to_object(L, 1, TVM_TYPE_TENSOR);
    if (!self) {
        lua_pushliteral(L, "freed tensor");
        return 1;
    }
    DLDevice home = self->dl.device;
    const DLTensor *tensor = tvm_lua_bring_to_host(L, 1, &self->dl);
    int64_t count = tvm_tensor_element_count(tensor);
    Printer printer = {.tensor = tensor, .abridges = count > SHOWN_WHOLE};
    char name[TVM_DTYPE_NAME_SIZE], shape[TVM_SHAPE_TEXT_SIZE];
    luaL_buffinit(L, &printer.text);
    lua_pushfstring(L, "tensor %s %s", tvm_dtype_name(tensor->dtype, name),
                    tvm_shape_text(tensor->ndim, tensor->shape, shape));
    luaL_addvalue(&printer.text);
    if (home.device_type != kDLCPU) {
        luaL_addstring(&printer.text, " on ");
        luaL_addstring(&printer.text, tvm_device_text(home, shape));
    }
    if (count > 0) {
        luaL_addstring(&printer.text, tensor->ndim > 1 ? "\n" : " ");
        print_rows(&printer, tensor->data, 0);
    }
    luaL_pushresult(&printer.text);
    return 1;
}

void tvm_lua_open_tensor_printing(lua_State *L) {
    static const luaL_Reg methods[] = {{"__tostring", tensor_to_string}, {NULL, NULL}};
    tvm_lua_extend_class(L, "Tensor", methods, NULL);
}
