/* csrc/tir/interpreter/interpreter.c: runs scalar loops one element at a time, checking every
 * access.
 *
 * It is the oracle for schedules and passes, so it shares nothing with them but the meaning of
 * the operators. Every kind of loop runs serially, except those of a GPU (threads.c).
 */
#include "tir/interpreter/interpreter.h"

#include <string.h>

#include "ir/error.h"
#include "ir/reflect.h"
#include "ir/visit.h"
#include "runtime/kernel_call.h"
#include "tir/gpu/passes.h"

enum { POISON_BYTE = 0xA5 };

/* ---- Preparing ---- */

TvmInterpreter *tvm_interpreter(void) {
    TvmInterpreter *interpreter = TVM_ALLOCATE(TvmInterpreter, 1);
    interpreter->steps = tvm_table();
    return interpreter;
}

static void add_step(TvmNode *node, void *data) {
    TvmInterpreter *interpreter = data;
    if (tvm_table_get(interpreter->steps, node)) return;
    if (node->dtype.lanes > 1) {
        tvm_raise("the interpreter runs only scalar code, but met %.200s", tvm_node_text(node));
    }
    const TvmBufferNode *buffer = TVM_AS(Buffer, node);
    TvmVector *children = buffer ? tvm_vector_from_list(buffer->shape) : tvm_children(node);
    TvmStep *step = TVM_ALLOCATE(TvmStep, 1);
    *step = (TvmStep){.node = node, .child_count = children->count};
    step->children = TVM_ALLOCATE(TvmStep *, children->count);
    for (int64_t i = 0; i < children->count; i++) {
        step->children[i] = tvm_interpreter_prepare(interpreter, children->items[i]);
        step->is_joint |= step->children[i]->is_joint;
    }
    const TvmAllocateNode *allocate = TVM_AS(Allocate, node);
    step->is_joint |= tvm_is_cooperative(node) || (allocate && !tvm_is_private(allocate->buffer));
    if (tvm_binder(node)) step->binder = tvm_interpreter_prepare(interpreter, tvm_binder(node));
    tvm_constant_value(node, &step->value);
    tvm_table_set(interpreter->steps, node, step);
}

TvmStep *tvm_interpreter_prepare(TvmInterpreter *interpreter, const TvmNode *node) {
    tvm_check_depth();
    if (!tvm_table_get(interpreter->steps, node)) tvm_walk(node, add_step, interpreter);
    return tvm_table_get(interpreter->steps, node);
}

/* ---- Expressions ---- */

static TvmScalar compute(TvmInterpreter *interpreter, TvmStep *step);

/* A heavy expression may be shared exponentially often, so it is computed once in an epoch. */
static TvmScalar value_of(TvmInterpreter *interpreter, TvmStep *step) {
    if (step->node->weight < TVM_HEAVY) return compute(interpreter, step);
    if (step->epoch != interpreter->epoch) {
        tvm_check_depth();
        step->value = compute(interpreter, step);
        step->epoch = interpreter->epoch;
    }
    return step->value;
}

static void start_epoch(TvmInterpreter *interpreter) {
    interpreter->epoch = ++interpreter->epoch_count;
}

TvmScalar tvm_interpreter_evaluate(TvmInterpreter *interpreter, TvmStep *expr) {
    start_epoch(interpreter);
    return value_of(interpreter, expr);
}

static const char *name_of(const TvmStep *unique) {
    const TvmField *name = tvm_find_field(tvm_kind(unique->node), "name");
    return TVM_FIELD_OF(string, unique->node, name)->data;
}

static void bind(TvmStep *var, TvmScalar value) {
    if (var->is_bound) tvm_raise("'%s' is bound inside its own binding", name_of(var));
    var->is_bound = true;
    var->value = value;
}

static TvmTensor *tensor_of(const TvmStep *buffer) {
    if (!buffer->tensor) tvm_raise("the buffer '%s' is used outside its scope", name_of(buffer));
    return buffer->tensor;
}

static int64_t checked_offset(const TvmStep *buffer, int64_t offset) {
    const DLTensor *tensor = &buffer->tensor->dl;
    if (!tvm_tensor_is_compact(tensor)) {
        tvm_raise("'%s' is read by offset, so its tensor must be compact", name_of(buffer));
    }
    if (offset < 0 || offset >= tvm_tensor_element_count(tensor)) {
        tvm_raise("offset %lld is out of range for '%s'", (long long)offset, name_of(buffer));
    }
    return offset;
}

/* The children of a Load or Store start with its buffer and its indices. */
static void *address_of(TvmInterpreter *interpreter, const TvmStep *access, int64_t index_count) {
    const TvmStep *buffer = access->children[0];
    const DLTensor *tensor = &tensor_of(buffer)->dl;
    int64_t offset = 0;
    for (int axis = 0; axis < index_count; axis++) {
        int64_t index = value_of(interpreter, access->children[1 + axis]).as_int;
        if (index_count != tensor->ndim) {
            offset = checked_offset(buffer, index);
        } else if (index >= 0 && index < tensor->shape[axis]) {
            offset += index * tensor->strides[axis];
        } else {
            tvm_raise("index %lld is out of range for axis %d of '%s', whose extent is %lld",
                      (long long)index, axis, name_of(buffer), (long long)tensor->shape[axis]);
        }
    }
    return (char *)tensor->data + offset * (tensor->dtype.bits / 8);
}

/* A predicate is the last child. */
static bool is_active(TvmInterpreter *interpreter, const TvmStep *access,
                      const TvmExpr *predicate) {
    return !predicate || value_of(interpreter, access->children[access->child_count - 1]).as_int;
}

static TvmScalar compute_load(TvmInterpreter *interpreter, const TvmStep *step) {
    const TvmLoadNode *load = TVM_CAST(Load, step->node);
    if (!is_active(interpreter, step, load->predicate)) return (TvmScalar){0};
    const void *address = address_of(interpreter, step, load->indices->count);
    if (interpreter->watch)
        tvm_interpreter_note_access(interpreter, step->children[0], address, NULL);
    return tvm_scalar_load(step->node->dtype, address);
}

void *tvm_interpreter_elements(TvmInterpreter *interpreter, const TvmStep *access, int64_t count) {
    TvmAccess place;
    tvm_as_access(access->node, &place);
    start_epoch(interpreter);
    char *first = address_of(interpreter, access, place.indices->count);
    const TvmStep *buffer = access->children[0];
    int64_t size = buffer->node->dtype.bits / 8;
    checked_offset(buffer, (first - (char *)buffer->tensor->dl.data) / size + count - 1);
    for (int64_t i = 0; i < count; i++)
        tvm_interpreter_note_access(interpreter, buffer, first + i * size, NULL);
    return first;
}

static TvmScalar compute_call(TvmInterpreter *interpreter, const TvmStep *step) {
    TvmIntrinsic intrinsic = TVM_CAST(Call, step->node)->intrinsic;
    TvmScalar operands[TVM_MAX_OPERANDS] = {{0}};
    for (int64_t i = 0; i < step->child_count && i < TVM_MAX_OPERANDS; i++) {
        operands[i] = value_of(interpreter, step->children[i]);
    }
    if (intrinsic == TVM_CALL_CHECKED_INDEX && operands[2].as_int) {
        long long index = operands[0].as_int, extent = operands[1].as_int;
        if (index < 0 || index >= extent) {
            const char *label = tvm_check_label(TVM_CAST(Call, step->node));
            tvm_raise("index %lld is out of range for %s of extent %lld", index,
                      label ? label : "an axis", extent);
        }
    }
    return tvm_scalar_call(intrinsic, step->node->dtype, step->children[0]->node->dtype, operands);
}

static TvmValue foreign_argument(TvmInterpreter *interpreter, TvmStep *argument) {
    const TvmTextNode *text = TVM_AS(Text, argument->node);
    if (text) return (TvmValue){.type = TVM_TYPE_STRING, .as_pointer = (char *)text->text->data};
    if (TVM_IS(Address, argument->node)) {
        const TvmStep *element = argument->children[0];
        void *address = address_of(interpreter, element, element->child_count - 1);
        return (TvmValue){.type = TVM_TYPE_POINTER, .as_pointer = address};
    }
    return (TvmValue){.type = tvm_packed_type(argument->node->dtype),
                      .as_int = value_of(interpreter, argument).as_int};
}

static TvmScalar compute_foreign(TvmInterpreter *interpreter, const TvmStep *step) {
    const TvmForeignNode *call = TVM_CAST(Foreign, step->node);
    if (call->linkage != TVM_LINK_PACKED) {
        tvm_raise("the interpreter calls only registered functions; to call '%s', build the kernel",
                  call->callee->data);
    }
    size_t mark = tvm_pool_mark();
    TvmValue *args = TVM_ALLOCATE(TvmValue, step->child_count);
    for (int64_t i = 0; i < step->child_count; i++)
        args[i] = foreign_argument(interpreter, step->children[i]);
    DLDataType dtype = step->node->dtype;
    TvmValue result = {.type = call->is_void ? TVM_TYPE_NONE : tvm_packed_type(dtype)};
    tvm_check(tvm_kernel_call(call->callee->data, args, (int32_t)step->child_count, &result));
    tvm_pool_drain(mark);
    return tvm_is_float(dtype) ? tvm_scalar_from_float(dtype, result.as_float)
                               : tvm_scalar_from_int(dtype, result.as_int);
}

static TvmScalar compute_bind(TvmInterpreter *interpreter, const TvmStep *step) {
    bind(step->binder, value_of(interpreter, step->children[0]));
    int64_t outer_epoch = interpreter->epoch;
    TvmScalar result = tvm_interpreter_evaluate(interpreter, step->children[1]);
    interpreter->epoch = outer_epoch;
    step->binder->is_bound = false;
    return result;
}

static TvmScalar compute(TvmInterpreter *interpreter, TvmStep *step) {
    TvmStep **children = step->children;
    TvmNodeKind kind = tvm_kind(step->node);
    if (tvm_as_binary(step->node)) {
        TvmScalar a = value_of(interpreter, children[0]);
        TvmScalar b = value_of(interpreter, children[1]);
        return tvm_scalar_binary(kind, children[0]->node->dtype, a, b);
    }
    switch (kind) {
    case TVM_NODE_Var:
        if (!step->is_bound) tvm_raise("the variable '%s' has no value here", name_of(step));
        return step->value;
    case TVM_NODE_IntImm:
    case TVM_NODE_FloatImm: return step->value;
    case TVM_NODE_Not: return (TvmScalar){.as_int = !value_of(interpreter, children[0]).as_int};
    case TVM_NODE_Cast:
        return tvm_scalar_cast(step->node->dtype, children[0]->node->dtype,
                               value_of(interpreter, children[0]));
    case TVM_NODE_Select:
        return value_of(interpreter, children[value_of(interpreter, children[0]).as_int ? 1 : 2]);
    case TVM_NODE_Call: return compute_call(interpreter, step);
    case TVM_NODE_Foreign: return compute_foreign(interpreter, step);
    case TVM_NODE_Bind: return compute_bind(interpreter, step);
    case TVM_NODE_Load: return compute_load(interpreter, step);
    default: tvm_raise("the interpreter cannot compute a %s: lower it first", tvm_kind_name(kind));
    }
}

/* ---- Statements ---- */

static void execute_store(TvmInterpreter *interpreter, const TvmStep *step) {
    const TvmStoreNode *store = TVM_CAST(Store, step->node);
    start_epoch(interpreter);
    if (!is_active(interpreter, step, store->predicate)) return;
    TvmScalar value = value_of(interpreter, step->children[1 + store->indices->count]);
    void *address = address_of(interpreter, step, store->indices->count);
    if (interpreter->watch)
        tvm_interpreter_note_access(interpreter, step->children[0], address, &value);
    tvm_scalar_store(store->buffer->dtype, address, value);
}

static void execute_atomic_add(TvmInterpreter *interpreter, const TvmStep *step) {
    const TvmAtomicAddNode *add = TVM_CAST(AtomicAdd, step->node);
    DLDataType dtype = add->buffer->dtype;
    TvmScalar value = tvm_interpreter_evaluate(interpreter, step->children[step->child_count - 1]);
    void *address = address_of(interpreter, step, add->indices->count);
    value = tvm_scalar_binary(TVM_NODE_Add, dtype, tvm_scalar_load(dtype, address), value);
    tvm_scalar_store(dtype, address, value);
}

static void execute_assert(TvmInterpreter *interpreter, const TvmStep *step) {
    const TvmAssertNode *check = TVM_CAST(Assert, step->node);
    if (tvm_interpreter_evaluate(interpreter, step->children[0]).as_int) return;
    if (check->culprits->count == 0) tvm_raise("%s", check->message->data);
    long long index = value_of(interpreter, step->children[1]).as_int;
    long long extent = value_of(interpreter, step->children[2]).as_int;
    tvm_raise("%s: index %lld is out of range for an axis of extent %lld", check->message->data,
              index, extent);
}

static void execute_for(TvmInterpreter *interpreter, TvmStep *step) {
    if (tvm_is_launch_loop(step->node)) {
        tvm_interpreter_launch(interpreter, step);
        return;
    }
    TvmScalar min = tvm_interpreter_evaluate(interpreter, step->children[0]);
    int64_t extent = tvm_interpreter_evaluate(interpreter, step->children[1]).as_int;
    bind(step->binder, min);
    for (int64_t trip = 0; trip < extent; trip++) {
        step->binder->value.as_int = (int64_t)((uint64_t)min.as_int + (uint64_t)trip);
        tvm_interpreter_execute(interpreter, step->children[2]);
    }
    step->binder->is_bound = false;
}

/* So that reading an element before writing it shows in the result. */
static void poison(const DLTensor *tensor) {
    size_t count = (size_t)tvm_tensor_element_count(tensor), size = tensor->dtype.bits / 8;
    /* All ones is a NaN in each float dtype. */
    if (count > 0)
        memset(tensor->data, tvm_is_float(tensor->dtype) ? 0xFF : POISON_BYTE, count * size);
}

TvmTensor *tvm_interpreter_allocate(TvmInterpreter *interpreter, TvmStep *buffer) {
    int64_t *shape = TVM_ALLOCATE(int64_t, buffer->child_count);
    for (int64_t axis = 0; axis < buffer->child_count; axis++) {
        int64_t extent = tvm_interpreter_evaluate(interpreter, buffer->children[axis]).as_int;
        shape[axis] = extent > 0 ? extent : 0;
    }
    TvmTensor *tensor =
        tvm_pool_adopt(tvm_tensor_new((int32_t)buffer->child_count, shape, buffer->node->dtype));
    poison(&tensor->dl);
    return tensor;
}

static void execute_allocate(TvmInterpreter *interpreter, const TvmStep *step) {
    TvmStep *buffer = step->binder;
    if (buffer->tensor) tvm_raise("'%s' is allocated inside its own scope", name_of(buffer));
    size_t mark = tvm_pool_mark();
    buffer->tensor = tvm_interpreter_allocate(interpreter, buffer);
    tvm_interpreter_execute(interpreter, step->children[0]);
    buffer->tensor = NULL;
    tvm_pool_drain(mark);
}

static TvmValue packed_argument(TvmInterpreter *interpreter, TvmStep *argument) {
    if (TVM_IS(Buffer, argument->node)) return tvm_value_object(tensor_of(argument));
    start_epoch(interpreter);
    return foreign_argument(interpreter, argument);
}

static void execute_packed_call(TvmInterpreter *interpreter, const TvmStep *step) {
    const char *name = TVM_CAST(CallPacked, step->node)->name->data;
    const TvmFunction *function = tvm_function_find(name);
    if (!function) tvm_raise("no function is registered as '%s'", name);
    TvmValue *args = TVM_ALLOCATE(TvmValue, step->child_count);
    for (int64_t i = 0; i < step->child_count; i++) {
        args[i] = packed_argument(interpreter, step->children[i]);
    }
    TvmValue result = tvm_value_none();
    tvm_check(tvm_function_call(function, args, (int32_t)step->child_count, &result));
    tvm_value_release(result);
}

void tvm_interpreter_execute(TvmInterpreter *interpreter, TvmStep *statement) {
    TvmStep **children = statement->children;
    if (statement->node->weight >= TVM_HEAVY) tvm_check_depth();
    switch (tvm_kind(statement->node)) {
    case TVM_NODE_Store: execute_store(interpreter, statement); break;
    case TVM_NODE_For: execute_for(interpreter, statement); break;
    case TVM_NODE_While:
        while (tvm_interpreter_evaluate(interpreter, children[0]).as_int)
            tvm_interpreter_execute(interpreter, children[1]);
        break;
    case TVM_NODE_AtomicAdd: execute_atomic_add(interpreter, statement); break;
    case TVM_NODE_Assert: execute_assert(interpreter, statement); break;
    case TVM_NODE_Let:
        bind(statement->binder, tvm_interpreter_evaluate(interpreter, children[0]));
        tvm_interpreter_execute(interpreter, children[1]);
        statement->binder->is_bound = false;
        break;
    case TVM_NODE_If: {
        int64_t branch = tvm_interpreter_evaluate(interpreter, children[0]).as_int ? 1 : 2;
        if (branch < statement->child_count) tvm_interpreter_execute(interpreter, children[branch]);
        break;
    }
    case TVM_NODE_Seq:
        for (int64_t i = 0; i < statement->child_count; i++) {
            tvm_interpreter_execute(interpreter, children[i]);
        }
        break;
    case TVM_NODE_Allocate: execute_allocate(interpreter, statement); break;
    case TVM_NODE_Pragma:
    case TVM_NODE_Specialize:
        tvm_interpreter_execute(interpreter, children[statement->child_count - 1]);
        break;
    case TVM_NODE_Prefetch: break;
    case TVM_NODE_Evaluate: tvm_interpreter_evaluate(interpreter, children[0]); break;
    case TVM_NODE_CallPacked: execute_packed_call(interpreter, statement); break;
    default: tvm_raise("the interpreter cannot run a %s", tvm_kind_name(tvm_kind(statement->node)));
    }
}
