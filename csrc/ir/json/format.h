/* csrc/ir/json/format.h: what saving and loading share. docs/ir.md describes the format. */
#ifndef TVM_IR_JSON_FORMAT_H
#define TVM_IR_JSON_FORMAT_H

#include <jansson.h>

#include "ir/pool.h"

#define TVM_JSON_FORMAT "tvm.ir"
/* It grows when an older reader would misread a file. A new field or kind of node is not that. */
enum { TVM_JSON_VERSION = 1 };

static inline void tvm_json_release(void *json) {
    json_decref(json);
}

#endif
