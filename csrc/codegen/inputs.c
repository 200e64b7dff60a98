/* csrc/codegen/inputs.c: the names and inputs of kernels, and of the parallel loops inside them. */
#include "codegen/inputs.h"

#include "ir/error.h"
#include "ir/visit.h"

#include <inttypes.h>

enum { LONGEST_IDENTIFIER = 48 };

/* Not isalpha, which follows the host's locale. */
static bool is_letter(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

const char *tvm_identifier(const char *name) {
    char *text = TVM_ALLOCATE(char, LONGEST_IDENTIFIER + 2);
    int length = 0;
    for (bool is_after_gap = false; *name && length < LONGEST_IDENTIFIER; name++) {
        bool is_kept = is_letter(*name) || (*name >= '0' && *name <= '9');
        if (is_kept && length == 0 && !is_letter(*name))
            text[length++] = 'v';
        else if (is_kept && length > 0 && is_after_gap)
            text[length++] = '_';
        if (is_kept) text[length++] = *name;
        is_after_gap = !is_kept;
    }
    return length ? text : "unnamed";
}

const char *tvm_kernel_symbol(const TvmArray *kernels, int64_t index) {
    const TvmString *name = TVM_CAST(PrimFunc, tvm_at(kernels, index))->name;
    return tvm_format("tvm_kernel_%s_%" PRId64, tvm_identifier(name->data), index);
}

static void add_input(TvmInputs *inputs, const TvmNode *input) {
    tvm_vector_push(TVM_IS(Buffer, input) ? inputs->buffers : inputs->scalars, input);
}

TvmInputs tvm_kernel_inputs(const TvmPrimFuncNode *kernel) {
    TvmInputs inputs = {tvm_vector(), tvm_vector()};
    for (int64_t i = 0; i < kernel->params->count; i++)
        add_input(&inputs, tvm_at(kernel->params, i));
    return inputs;
}

typedef struct Capture {
    const TvmTable *bindings;
    TvmInputs *inputs;
    bool needs_vector;
} Capture;

static void capture_if_bound(TvmNode *node, void *data) {
    Capture *capture = data;
    if (!tvm_table_get(capture->bindings, node)) return;
    if (tvm_vector_find(capture->inputs->scalars, node) < 0) add_input(capture->inputs, node);
    capture->needs_vector |= node->dtype.lanes > 1;
}

bool tvm_loop_inputs(const TvmPrimFuncNode *kernel, const TvmForNode *loop,
                     const TvmTable *bindings, TvmInputs *inputs) {
    /* The loop need not mention the sizes that place its buffers in the scratch. */
    *inputs = (TvmInputs){tvm_vector(), tvm_kernel_inputs(kernel).scalars};
    Capture capture = {bindings, inputs, false};
    tvm_walk(&loop->header, capture_if_bound, &capture);
    return !capture.needs_vector;
}

const TvmForNode *tvm_as_tasks(const TvmStmt *statement) {
    const TvmForNode *loop = TVM_AS(For, statement);
    return loop && loop->kind == TVM_LOOP_PARALLEL ? loop : NULL;
}

bool tvm_may_be_in_place(const TvmPrimFuncNode *kernel, const TvmNode *buffer) {
    for (int64_t i = 0; i < kernel->in_place->count; i++) {
        const TvmInPlaceNode *pair = TVM_CAST(InPlace, tvm_at(kernel->in_place, i));
        if (pair->input == buffer || pair->output == buffer) return true;
    }
    return false;
}

TvmExpr *tvm_packed_scalar(TvmAbilities abilities, TvmExpr *scalar) {
    if (!tvm_is_float(scalar->dtype)) return tvm_lowered_cast(abilities, TVM_INDEX, scalar);
    return tvm_bits_of(tvm_lowered_cast(abilities, TVM_FLOAT64, scalar));
}

TvmExpr *tvm_unpacked_scalar(TvmAbilities abilities, DLDataType dtype, TvmExpr *word) {
    if (tvm_is_float(dtype)) word = tvm_reinterpret(TVM_FLOAT64, word);
    return tvm_lowered_cast(abilities, dtype, word);
}

TvmExpr *tvm_access_offset(const TvmNode *buffer, const TvmArray *indices) {
    if (indices->count != 1)
        tvm_raise("the buffer '%s' must be flattened before code generation",
                  TVM_CAST(Buffer, buffer)->name->data);
    return tvm_at(indices, 0);
}

void *tvm_defined(const TvmPrimFuncNode *kernel, const TvmTable *bindings, const TvmNode *unique) {
    void *value = tvm_table_get(bindings, unique);
    if (!value)
        tvm_raise("kernel '%s' uses '%s', which nothing defines", kernel->name->data,
                  tvm_node_text(unique));
    return value;
}
