/* csrc/runtime/vm/frames.c: the instructions for calls, data and references. */
#include "runtime/vm/frames.h"

#include "runtime/memory.h"

#include <string.h>

enum { MOST_CALLS = 2000000, MOST_SLOTS = 1 << 27 };

/* ---- Slots ---- */

/* The array with room for `count` items, whose new ones are zero; NULL leaves it as it was. */
static void *grown(void *items, int32_t *capacity, int64_t count, size_t size) {
    if (items && count <= *capacity) return items;
    if (count > MOST_SLOTS) {
        tvm_fail("the recursion is too deep: it holds more than %d values", MOST_SLOTS);
        return NULL;
    }
    int32_t ample = (int32_t)(count + count / 2 + 16);
    void *larger = tvm_memory_allocate((size_t)ample, size);
    if (!larger) return NULL;
    if (items) memcpy(larger, items, (size_t)*capacity * size);
    tvm_free(items);
    *capacity = ample;
    return larger;
}

static TvmStatus reserve_slots(TvmStack *stack, int64_t count) {
    void *slots = grown((void *)stack->slots, &stack->slot_capacity, count, sizeof(TvmObject *));
    if (slots) stack->slots = (TvmObject **)slots;
    return slots ? TVM_OK : TVM_FAILED;
}

static void release_slots(TvmStack *stack, int32_t begin, int32_t end) {
    for (int32_t i = begin; i < end; i++) {
        tvm_object_release(stack->slots[i]);
        stack->slots[i] = NULL;
    }
}

/* Borrowed. NULL is a failure; a `type` of 0 is any. */
static void *load(const TvmStack *stack, int32_t slot, int32_t type) {
    TvmObject *value = slot < stack->top - stack->base ? stack->slots[stack->base + slot] : NULL;
    if (value && (!type || value->type == type)) return value;
    tvm_fail("expected %s, got %s", type ? tvm_type_name(type) : "a value",
             tvm_type_name(value ? value->type : TVM_TYPE_NONE));
    return NULL;
}

/* Takes the caller's reference. NULL is a failure that has been reported. */
static TvmStatus store(TvmStack *stack, int32_t slot, void *value) {
    if (!value) return TVM_FAILED;
    if (slot >= stack->top - stack->base) {
        tvm_object_release(value);
        return tvm_fail("the frame has no slot %d", slot);
    }
    tvm_object_release(stack->slots[stack->base + slot]);
    stack->slots[stack->base + slot] = value;
    return TVM_OK;
}

static TvmStatus push(TvmStack *stack, TvmObject *value) {
    if (!value || reserve_slots(stack, (int64_t)stack->end + 1)) return TVM_FAILED;
    stack->slots[stack->end++] = tvm_object_retain(value);
    return TVM_OK;
}

void tvm_stack_clear(TvmStack *stack) {
    release_slots(stack, 0, stack->end);
    stack->base = stack->top = stack->end = stack->depth = 0;
    while (stack->cells) {
        TvmData *cell = stack->cells;
        TvmObject *held = cell->fields[0];
        tvm_data_unlink(cell);
        cell->fields[0] = NULL;
        tvm_object_release(held);
    }
}

void tvm_stack_free(TvmStack *stack) {
    tvm_stack_clear(stack);
    tvm_free((void *)stack->slots);
    tvm_free(stack->callers);
}

/* ---- Calls ---- */

static TvmStatus enter(TvmStack *stack, int32_t count) {
    if (reserve_slots(stack, (int64_t)stack->base + count)) return TVM_FAILED;
    if (stack->base + count > stack->end) stack->end = stack->base + count;
    stack->top = stack->end;
    return TVM_OK;
}

/* A `result_slot` of -1 makes it a tail call. */
static TvmStatus call(TvmStack *stack, int32_t result_slot, int32_t target, int32_t *next) {
    if (result_slot < 0) {
        int32_t count = stack->end - stack->top;
        release_slots(stack, stack->base, stack->top);
        for (int32_t i = 0; i < count && stack->top > stack->base; i++) {
            stack->slots[stack->base + i] = stack->slots[stack->top + i];
            stack->slots[stack->top + i] = NULL;
        }
        stack->end = stack->base + count;
    } else {
        if (stack->depth >= MOST_CALLS) {
            return tvm_fail("the recursion is more than %d calls deep", MOST_CALLS);
        }
        TvmCaller *callers =
            grown(stack->callers, &stack->caller_capacity, stack->depth + 1, sizeof(TvmCaller));
        if (!callers) return TVM_FAILED;
        stack->callers = callers;
        callers[stack->depth++] = (TvmCaller){stack->base, *next, result_slot};
        stack->base = stack->top;
    }
    stack->top = stack->end;
    *next = target;
    return TVM_OK;
}

static TvmStatus apply(TvmStack *stack, const TvmBytecode *bytecode, int32_t result_slot,
                       int32_t slot, int32_t *next) {
    TvmData *closure = load(stack, slot, tvm_data_type());
    if (!closure || push(stack, &closure->object)) return TVM_FAILED;
    bool is_function = closure->tag >= 0 && closure->tag < bytecode->instruction_count &&
                       bytecode->instructions[closure->tag].opcode == TVM_OP_enter;
    if (!is_function) return tvm_fail("the value that is called is not a function");
    return call(stack, result_slot, closure->tag, next);
}

static TvmStatus leave(TvmStack *stack, int32_t slot, int32_t *next) {
    if (stack->depth == 0) return tvm_fail("there is no call to return from");
    TvmObject *result = tvm_object_retain(load(stack, slot, 0));
    TvmCaller caller = stack->callers[--stack->depth];
    release_slots(stack, stack->base, stack->end);
    stack->top = stack->end = stack->base;
    stack->base = caller.base;
    *next = caller.next;
    return store(stack, caller.result_slot, result);
}

/* ---- Data ---- */

static TvmData *gather_pending(TvmStack *stack, int32_t tag) {
    TvmData *data = tvm_data_new(tag, stack->end - stack->top);
    for (int32_t i = 0; data && i < data->count; i++) {
        data->fields[i] = stack->slots[stack->top + i];
        stack->slots[stack->top + i] = NULL;
    }
    if (data) stack->end = stack->top;
    return data;
}

static TvmObject *field_of(const TvmStack *stack, int32_t slot, int32_t index) {
    const TvmData *data = load(stack, slot, tvm_data_type());
    if (data && index < data->count && data->fields[index]) return data->fields[index];
    if (data) tvm_fail("the data has no field %d", index);
    return NULL;
}

static TvmStatus make_cell(TvmStack *stack, int32_t slot) {
    if (stack->end - stack->top != 1) return tvm_fail("a reference holds one value");
    TvmData *cell = gather_pending(stack, 0);
    if (cell) tvm_data_link(cell, &stack->cells);
    return store(stack, slot, cell);
}

static TvmStatus write_cell(TvmData *cell, TvmObject *value) {
    if (!cell || !value) return TVM_FAILED;
    if (!cell->link) return tvm_fail("the value that is written is not a reference");
    TvmObject *old = cell->fields[0];
    cell->fields[0] = tvm_object_retain(value);
    tvm_object_release(old);
    return TVM_OK;
}

/* ---- Between slots and registers ---- */

static TvmData *box_items(const TvmRegister *source) {
    TvmData *data = tvm_data_new(source->is_absent, (int32_t)source->count);
    for (int32_t i = 0; data && i < data->count; i++) {
        data->fields[i] = (TvmObject *)tvm_item_to_tensor(source->items[i]);
        if (data->fields[i]) continue;
        tvm_object_release(data);
        return NULL;
    }
    return data;
}

static TvmStatus lend(TvmRegister *target, TvmObject *const *tensors, int32_t count) {
    if (tvm_register_resize(target, count)) return TVM_FAILED;
    for (int32_t i = 0; i < count; i++) {
        if (!tensors[i] || tensors[i]->type != TVM_TYPE_TENSOR) {
            return tvm_fail("expected a tensor, got data");
        }
        if (tvm_item_borrow(target->items[i], &((TvmTensor *)tensors[i])->dl)) return TVM_FAILED;
    }
    return TVM_OK;
}

/* An instruction that writes a register from a slot. */
static TvmStatus unbox(TvmOpcode opcode, TvmRegister *target, const TvmStack *stack, int32_t slot) {
    TvmObject *value = load(stack, slot, opcode == TVM_OP_unbox ? 0 : tvm_data_type());
    if (!value) return TVM_FAILED;
    if (opcode == TVM_OP_unbox) return lend(target, &value, 1);
    const TvmData *data = (const TvmData *)value;
    if (opcode == TVM_OP_give) {
        target->data = value;
        return TVM_OK;
    }
    if (lend(target, data->fields, data->count)) return TVM_FAILED;
    target->is_absent = data->tag != 0;
    return TVM_OK;
}

TvmStatus tvm_stack_perform(TvmStack *stack, TvmRegister *registers, const TvmBytecode *bytecode,
                            const TvmInstruction *instruction, int32_t *next) {
    const int32_t *operands = instruction->operands;
    switch (instruction->opcode) {
    case TVM_OP_enter: return enter(stack, operands[0]);
    case TVM_OP_push: return push(stack, load(stack, operands[0], 0));
    case TVM_OP_move:
        return store(stack, operands[0], tvm_object_retain(load(stack, operands[1], 0)));
    case TVM_OP_call: return call(stack, operands[0], operands[1], next);
    case TVM_OP_apply: return apply(stack, bytecode, operands[0], operands[1], next);
    case TVM_OP_tail_call: return call(stack, -1, operands[0], next);
    case TVM_OP_tail_apply: return apply(stack, bytecode, -1, operands[0], next);
    case TVM_OP_leave: return leave(stack, operands[0], next);
    case TVM_OP_make:
    case TVM_OP_closure: return store(stack, operands[0], gather_pending(stack, operands[1]));
    case TVM_OP_field:
        return store(stack, operands[0],
                     tvm_object_retain(field_of(stack, operands[1], operands[2])));
    case TVM_OP_jump_unless_tag: {
        const TvmData *data = load(stack, operands[1], tvm_data_type());
        if (data && data->tag != operands[2]) *next = operands[0];
        return data ? TVM_OK : TVM_FAILED;
    }
    case TVM_OP_unmatched: return tvm_fail("no clause matches the value");
    case TVM_OP_cell: return make_cell(stack, operands[0]);
    case TVM_OP_write:
        return write_cell(load(stack, operands[0], tvm_data_type()), load(stack, operands[1], 0));
    case TVM_OP_box:
        return store(stack, operands[0], tvm_item_to_tensor(registers[operands[1]].items[0]));
    case TVM_OP_box_items: return store(stack, operands[0], box_items(&registers[operands[1]]));
    case TVM_OP_take:
        if (!registers[operands[1]].data) return tvm_fail("the register holds no data");
        return store(stack, operands[0], tvm_object_retain(registers[operands[1]].data));
    default: return unbox(instruction->opcode, &registers[operands[0]], stack, operands[1]);
    }
}
