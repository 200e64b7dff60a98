/* csrc/runtime/vm/data.c: the life of tagged data, and what a host sees of it. */
#include "runtime/vm/data.h"

#include <string.h>

static int32_t data_type;

static bool get_field(const TvmObject *self, const char *name, TvmValue *result) {
    const TvmData *data = (const TvmData *)self;
    if (strcmp(name, "tag") == 0) {
        *result = tvm_value_int(data->tag);
        return true;
    }
    if (strcmp(name, "fields") != 0) return false;
    TvmArray *fields = tvm_array_new(NULL, data->count);
    if (!fields) {
        result->type = TVM_TYPE_ERROR;
        return false;
    }
    for (int32_t i = 0; i < data->count; i++) {
        fields->items[i] = tvm_value_object(tvm_object_retain(data->fields[i]));
    }
    *result = tvm_value_object(fields);
    return true;
}

__attribute__((constructor)) static void register_data_type(void) {
    static const TvmTypeInfo info = {.name = "Data", .get_field = get_field};
    data_type = tvm_type_register(-1, &info);
}

int32_t tvm_data_type(void) {
    return data_type;
}

void tvm_data_link(TvmData *data, TvmData **list) {
    data->next = *list;
    data->link = list;
    if (data->next) data->next->link = &data->next;
    *list = data;
}

void tvm_data_unlink(TvmData *data) {
    if (!data->link) return;
    *data->link = data->next;
    if (data->next) data->next->link = data->link;
    data->link = NULL;
}

static void delete_data(void *self, int flags) {
    (void)flags;
    TvmData *data = self;
    tvm_data_unlink(data);
    for (int32_t i = 0; i < data->count; i++) {
        tvm_object_release(data->fields[i]);
    }
    tvm_free(self);
}

TvmData *tvm_data_new(int32_t tag, int32_t count) {
    size_t size = sizeof(TvmData) + (size_t)count * sizeof(TvmObject *);
    TvmData *data = tvm_object_new(size, data_type, delete_data);
    if (!data) return NULL;
    data->tag = tag;
    data->count = count;
    return data;
}
