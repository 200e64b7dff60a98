/* csrc/codegen/source/device.c: a GPU's kernels, and the statements that only they have. */
#include "codegen/source/writer.h"

/* ---- Statements ---- */

static const char *required(const TvmWriter *writer, const char *template, const TvmStmt *node) {
    if (template) return template;
    tvm_raise("cannot write a %s in %s", tvm_kind_name(tvm_kind(node)), writer->dialect->name);
}

static void write_atomic_add(TvmWriter *writer, const TvmAtomicAddNode *add) {
    const TvmDeviceDialect *device = writer->dialect->device;
    DLDataType dtype = add->value->dtype;
    TvmTerm value = tvm_write_held(writer, add->value);
    TvmTerm offset = tvm_write_held(writer, tvm_access_offset(add->buffer, add->indices));
    bool is_shared = TVM_CAST(Buffer, add->buffer)->scope == TVM_SCOPE_SHARED;
    tvm_write_line(writer, "%s",
                   TVM_FILL(device->atomic_add[tvm_is_float(dtype)][dtype.bits == 64],
                            ['T'] = tvm_source_type(writer, dtype), ['W'] = tvm_decimal(dtype.bits),
                            ['Q'] = is_shared ? device->shared_space : device->global_space,
                            ['a'] = tvm_bound_term(writer, add->buffer).text, ['b'] = offset.text,
                            ['c'] = tvm_term_at(value, TVM_LEVEL_ATOM)));
}

static void write_shuffle(TvmWriter *writer, const TvmShuffleNode *shuffle) {
    const char *template = required(writer, writer->dialect->device->shuffle, &shuffle->header);
    TvmTerm value = tvm_write_expr(writer, shuffle->value);
    TvmTerm lane = tvm_write_expr(writer, shuffle->lane);
    TvmTerm offset = tvm_write_index(writer, tvm_access_offset(shuffle->buffer, shuffle->indices));
    TvmTerm result = {.text = TVM_FILL(template, ['a'] = value.text, ['b'] = lane.text),
                      .dtype = value.dtype};
    TvmApplication store = {&writer->dialect->operations[TVM_OP_STORE], value.dtype,
                            .gives_nothing = true,
                            .operands = {tvm_bound_term(writer, shuffle->buffer), offset, result}};
    tvm_write_line(writer, "%s", tvm_write_operation(writer, store).text);
}

static const TvmLoadNode *element_of(const TvmNode *address) {
    return TVM_CAST(Load, TVM_CAST(Address, address)->element);
}

static const char *address_of(TvmWriter *writer, const TvmNode *address) {
    return tvm_write_address(writer, element_of(address)->buffer, element_of(address)->indices);
}

static void write_mma(TvmWriter *writer, const TvmMmaNode *mma) {
    const char *template = required(writer, writer->dialect->device->mma, &mma->header);
    const char *c = address_of(writer, mma->c), *a = address_of(writer, mma->a);
    const char *type = element_of(mma->a)->buffer->dtype.code == kDLBfloat ? "bf16" : "f16";
    tvm_write_line(
        writer, "%s",
        TVM_FILL(template, ['T'] = type, ['a'] = c, ['b'] = a, ['c'] = address_of(writer, mma->b)));
}

static void write_load_matrices(TvmWriter *writer, const TvmLoadMatricesNode *load) {
    const char *template = required(writer, writer->dialect->device->load_matrices, &load->header);
    const char *to = address_of(writer, load->to);
    tvm_write_line(writer, "%s",
                   TVM_FILL(template, ['S'] = load->is_transposed ? ".trans" : "", ['a'] = to,
                            ['b'] = address_of(writer, load->row)));
}

static void write_barrier(TvmWriter *writer, const TvmBarrierNode *barrier) {
    const TvmDeviceDialect *device = writer->dialect->device;
    tvm_write_line(writer, "%s", barrier->fences_global ? device->global_barrier : device->barrier);
}

bool tvm_write_device_statement(TvmWriter *writer, TvmStmt *statement) {
    if (!tvm_is_cooperative(statement) && !TVM_IS(AtomicAdd, statement)) return false;
    tvm_begin_expressions(writer, statement);
    switch (tvm_kind(statement)) {
    case TVM_NODE_AtomicAdd: write_atomic_add(writer, TVM_CAST(AtomicAdd, statement)); break;
    case TVM_NODE_Barrier: write_barrier(writer, TVM_CAST(Barrier, statement)); break;
    case TVM_NODE_Shuffle: write_shuffle(writer, TVM_CAST(Shuffle, statement)); break;
    case TVM_NODE_Mma: write_mma(writer, TVM_CAST(Mma, statement)); break;
    case TVM_NODE_LoadMatrices:
        write_load_matrices(writer, TVM_CAST(LoadMatrices, statement));
        break;
    default: required(writer, NULL, statement);
    }
    tvm_end_expressions(writer);
    return true;
}

TvmTerm tvm_write_steering(TvmWriter *writer, const TvmStmt *statement, TvmTerm term) {
    bool is_needed = writer->dialect->operations[TVM_OP_AGREE].name &&
                     term.kind != TVM_TERM_LITERAL &&
                     tvm_table_get(writer->gpu->steered_by_data, statement);
    return is_needed ? TVM_OPERATE(writer, TVM_OP_AGREE, term.dtype, term) : term;
}

/* ---- Kernels ---- */

static TvmTerm bind_buffer(TvmWriter *writer, const TvmNode *buffer) {
    TvmTerm term = tvm_buffer_term(buffer, tvm_fresh_name(writer, buffer));
    term.traffic = tvm_table_get(writer->gpu->accumulated, buffer) ? TVM_TRAFFIC_ATOMICS
                   : tvm_table_get(writer->gpu->written, buffer)   ? TVM_TRAFFIC_WRITES
                                                                   : TVM_TRAFFIC_READS;
    tvm_bind_term(writer, buffer, term);
    return term;
}

static const char *declared_type(TvmWriter *writer, TvmTerm buffer, int64_t elements) {
    const TvmDeviceDialect *device = writer->dialect->device;
    return device->array_type ? device->array_type(&buffer, elements)
                              : tvm_source_type(writer, buffer.dtype);
}

static const char *declare_buffer(TvmWriter *writer, const TvmNode *buffer, int64_t position) {
    const TvmDeviceDialect *device = writer->dialect->device;
    const TvmGpuKernel *kernel = writer->gpu;
    TvmTerm term = bind_buffer(writer, buffer);
    bool is_written = term.traffic != TVM_TRAFFIC_READS;
    bool is_fenced = is_written && kernel->fences_global;
    const char *slots[TVM_SLOT_COUNT] = {
        ['T'] = declared_type(writer, term, 0),
        ['N'] = term.text,
        ['W'] = tvm_decimal(term.dtype.bits),
        ['i'] = tvm_decimal(position),
        ['Q'] = is_fenced    ? device->fenced
                : is_written ? device->written
                             : device->read_only,
        ['R'] = is_fenced || tvm_may_be_in_place(writer->kernel, buffer) ? "" : device->unique};
    if (device->aligned) tvm_write_line(writer, "%s", tvm_fill(device->aligned, slots));
    bool needs_bits =
        device->buffer_bits && tvm_is_float(term.dtype) && term.traffic == TVM_TRAFFIC_ATOMICS;
    return tvm_format("%s%s", tvm_fill(device->buffer, slots),
                      needs_bits ? tvm_fill(device->buffer_bits, slots) : "");
}

static const char *declare_buffers(TvmWriter *writer) {
    const TvmVector *buffers = writer->gpu->inputs.buffers;
    TvmVector *texts = tvm_vector();
    for (int64_t i = 0; i < buffers->count; i++)
        tvm_vector_push(texts, declare_buffer(writer, buffers->items[i], i + 1));
    return tvm_join(texts, "");
}

static const char *declare_scalars(TvmWriter *writer) {
    const TvmDeviceDialect *device = writer->dialect->device;
    const TvmVector *scalars = writer->gpu->inputs.scalars;
    TvmVector *texts = tvm_vector();
    for (int64_t i = 0; i < scalars->count; i++) {
        const TvmExpr *scalar = scalars->items[i];
        const char *name = tvm_fresh_name(writer, scalar);
        const char *use = device->scalar_use ? TVM_FILL(device->scalar_use, ['N'] = name) : name;
        tvm_bind_term(writer, scalar, tvm_name_term(use, scalar->dtype));
        tvm_vector_push(
            texts,
            TVM_FILL(device->scalar, ['T'] = tvm_source_type(writer, scalar->dtype), ['N'] = name));
    }
    return tvm_join(texts, "");
}

static const char *declare_shared(TvmWriter *writer) {
    const TvmDeviceDialect *device = writer->dialect->device;
    const TvmGpuKernel *kernel = writer->gpu;
    bool is_dynamic =
        device->dynamic_shared_array && kernel->shared_bytes > TVM_STATIC_SHARED_BYTES;
    TvmVector *texts = tvm_vector();
    for (int64_t i = 0, offset = 0; i < kernel->shared->count; i++) {
        const TvmNode *buffer = kernel->shared->items[i];
        TvmTerm term = bind_buffer(writer, buffer);
        int64_t elements = tvm_gpu_elements(buffer);
        tvm_vector_push(texts,
                        TVM_FILL(is_dynamic ? device->dynamic_shared_array : device->shared_array,
                                 ['T'] = declared_type(writer, term, elements), ['N'] = term.text,
                                 ['a'] = tvm_decimal(elements), ['b'] = tvm_decimal(offset)));
        offset += tvm_gpu_bytes(buffer);
    }
    return tvm_join(texts, "");
}

static void declare_indices(TvmWriter *writer) {
    static const char *const letters[] = {"x", "y", "z"};
    const TvmDeviceDialect *device = writer->dialect->device;
    for (int axis = 0; axis < TVM_LAUNCH_AXES; axis++) {
        const TvmExpr *var = writer->gpu->indices[axis];
        if (!var) continue;
        const char *template =
            axis < TVM_FIRST_THREAD_AXIS ? device->block_index : device->thread_index;
        TvmTerm index = {
            .text = TVM_FILL(template, ['a'] = letters[axis % 3], ['i'] = tvm_decimal(axis % 3)),
            .dtype = var->dtype};
        tvm_bind_term(writer, var, tvm_declare(writer, tvm_fresh_name(writer, var), index));
    }
}

static void write_kernel(TvmWriter *writer, const TvmGpuKernel *kernel) {
    const TvmDeviceDialect *device = writer->dialect->device;
    writer->gpu = kernel;
    writer->kernel = kernel->func;
    writer->routine = tvm_routine_text(kernel->symbol, kernel->inputs.buffers);
    writer->routine.is_parallel = true;
    const char *buffers = declare_buffers(writer);
    const char *scalars = declare_scalars(writer), *shared = declare_shared(writer);
    declare_indices(writer);
    tvm_write_statement(writer, kernel->func->body);
    if (kernel->has_checks) {
        const char *position = tvm_decimal(kernel->inputs.buffers->count + 1);
        buffers = tvm_format("%s%s", buffers, TVM_FILL(device->failure, ['i'] = position));
    }
    tvm_vector_push(
        writer->functions,
        TVM_FILL(device->kernel, ['N'] = kernel->symbol, ['x'] = tvm_decimal(kernel->threads[0]),
                 ['y'] = tvm_decimal(kernel->threads[1]), ['z'] = tvm_decimal(kernel->threads[2]),
                 ['P'] = buffers, ['A'] = scalars, ['G'] = shared,
                 ['B'] = tvm_join(writer->routine.lines, "")));
}

const char *tvm_device_source_text(const TvmDialect *dialect, const TvmVector *kernels,
                                   const TvmTargetNode *target) {
    TvmWriter writer = tvm_writer(dialect, target);
    for (int64_t i = 0; i < kernels->count; i++)
        write_kernel(&writer, kernels->items[i]);
    return tvm_writer_text(&writer);
}
