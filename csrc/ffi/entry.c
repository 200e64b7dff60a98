/* csrc/ffi/entry.c: the functions that tvm-ffi finds in an exported library.
 *
 * It is linked with the runtime into each export for this kind of machine, and runs the module
 * that the library carries. Our own loader never calls it. */
#include "runtime/instance.h"
#include "runtime/model/model.h"
#include "runtime/module/module.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)

/* The linker sets these around the module. */
extern const char tvm_carried[] __attribute__((visibility("hidden")));
extern const char tvm_carried_end[] __attribute__((visibility("hidden")));

/* Weak, since only Python loads tvm-ffi for all to see. Full TVM fills the slot instead. */
#define FROM_FFI extern __attribute__((weak, visibility("default")))
FROM_FFI void TVMFFIErrorSetRaisedFromCStr(const char *kind, const char *message);
FROM_FFI int TVMFFITensorFromDLPack(DLManagedTensor *from, int32_t alignment, int32_t is_compact,
                                    TvmObject **tensor);
FROM_FFI int TVMFFIFunctionGetGlobal(const void *name, TvmObject **function);
FROM_FFI int TVMFFIFunctionCall(TvmObject *function, TvmValue *args, int32_t count,
                                TvmValue *result);
FROM_FFI int TVMFFIObjectDecRef(TvmObject *object);
TVM_API void (*__TVMFFIErrorSetRaisedFromCStr)(const char *kind, const char *message);

/* A library has one model or kernel, and Python's threads take turns with it. */
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static TvmModel *model;
static TvmFunction *kernel;

static TvmStatus instantiate(const TvmModule *module) {
    if (module->missing_weights)
        return tvm_fail("the weights, '%s', are not beside the library", module->missing_weights);
    TvmObject *part = module->parts->items[0].as_object;
    const TvmString *kind = tvm_map_get(module->notes, "kind").as_pointer;
    if (strcmp(kind->data, "model") == 0) {
        model = tvm_model_new(part);
    } else {
        TvmInstance *instance = tvm_instance_new((TvmExecutable *)part);
        kernel = instance ? tvm_instance_function_new(instance) : NULL;
        tvm_object_release(instance);
    }
    return model || kernel ? TVM_OK : TVM_FAILED;
}

static TvmStatus load_once(void) {
    if (model || kernel) return TVM_OK;
    Dl_info library = {0};
    dladdr(tvm_carried, &library);
    size_t size = (uintptr_t)tvm_carried_end - (uintptr_t)tvm_carried;
    TvmSource source = {.path = library.dli_fname, .bytes = tvm_carried, .size = size};
    TvmModule *module = tvm_module_open(&source);
    TvmStatus status = module ? instantiate(module) : TVM_FAILED;
    tvm_object_release(module);
    return status;
}

/* Its objects count references in their own way, so only their DLTensors come in. */
static TvmStatus take_arguments(const TvmValue *args, int32_t count, TvmArray *own) {
    for (int32_t i = 0; i < count; i++) {
        const DLTensor *tensor = args[i].type == TVM_TYPE_TENSOR
                                     ? &((const TvmTensor *)args[i].as_object)->dl
                                     : args[i].as_pointer;
        if (args[i].type <= TVM_TYPE_FLOAT) {
            own->items[i] = args[i];
        } else if (args[i].type != TVM_TYPE_TENSOR && args[i].type != TVM_TYPE_DLTENSOR) {
            return tvm_fail("argument %d must be an array or a number", i + 1);
        } else if (!(own->items[i] = tvm_value_object(tvm_tensor_view_new(tensor, NULL))).type) {
            return tvm_fail("argument %d is not valid: %s", i + 1, tvm_error_message());
        }
    }
    return TVM_OK;
}

/* ---- Models ---- */

static TvmStatus give_tensor(TvmValue own, TvmValue *given) {
    if (own.type != TVM_TYPE_TENSOR) return tvm_fail("only tensors can be returned to tvm-ffi");
    DLManagedTensor *managed = tvm_tensor_to_dlpack(own.as_pointer);
    TvmObject *tensor = NULL;
    if (!managed) return TVM_FAILED;
    if (TVMFFITensorFromDLPack(managed, 0, 0, &tensor)) return tvm_fail("tvm-ffi refused a tensor");
    *given = tvm_value_object(tensor);
    return TVM_OK;
}

static TvmStatus give_array(TvmValue *items, int32_t count, TvmValue *result) {
    struct {
        const char *data;
        size_t size;
    } name = {"ffi.Array", sizeof "ffi.Array" - 1};
    TvmObject *make = NULL;
    bool is_made = TVMFFIFunctionGetGlobal(&name, &make) == 0 && make &&
                   TVMFFIFunctionCall(make, items, count, result) == 0;
    if (make) TVMFFIObjectDecRef(make);
    return is_made ? TVM_OK : tvm_fail("tvm-ffi cannot make an array");
}

/* One output is returned as it is, and several as an array. */
static TvmStatus give_outputs(const TvmValue *outputs, int32_t count, TvmValue *result) {
    if (!TVMFFITensorFromDLPack) return tvm_fail("pass the outputs too, after the inputs");
    if (count == 1) return give_tensor(outputs[0], result);
    TvmArray *given = tvm_array_new(NULL, count);
    TvmStatus status = given ? TVM_OK : TVM_FAILED;
    for (int32_t i = 0; status == TVM_OK && i < count; i++)
        status = give_tensor(outputs[i], &given->items[i]);
    if (status == TVM_OK) status = give_array(given->items, count, result);
    for (int32_t i = 0; given && i < count; i++) {
        if (given->items[i].as_object) TVMFFIObjectDecRef(given->items[i].as_object);
        given->items[i] = tvm_value_none();
    }
    tvm_object_release(given);
    return status;
}

static bool has_settled_shapes(const TvmModelFace *face) {
    for (int32_t i = 0; face->bytecode && i < face->output_count; i++) {
        const TvmPort *port = &face->bytecode->ports[face->ports[face->input_count + i]];
        if (port->is_sized_by_run || port->param < 0) return false;
    }
    return true;
}

static TvmStatus call_model(TvmValue *args, int32_t count, TvmValue *result) {
    const TvmModelFace *face = tvm_model_get_face(model);
    if (count == face->input_count) {
        if (tvm_model_allocate_outputs(model, args, true) ||
            tvm_model_call(model, args, NULL, NULL))
            return TVM_FAILED;
        return give_outputs(args + count, face->output_count, result);
    }
    if (count == face->input_count + face->output_count && has_settled_shapes(face))
        return tvm_model_call(model, args, NULL, NULL);
    return tvm_fail("%s: takes its %d inputs%s, got %d arguments", face->program->name,
                    face->input_count, has_settled_shapes(face) ? ", or those and its outputs" : "",
                    count);
}

/* ---- The entries ---- */

static TvmStatus call(const TvmValue *args, int32_t count, TvmValue *result) {
    if (load_once()) return TVM_FAILED;
    TvmArray *own = tvm_array_new(NULL, count + (model ? tvm_model_get_output_count(model) : 0));
    TvmStatus status = own ? take_arguments(args, count, own) : TVM_FAILED;
    if (status == TVM_OK) {
        status = model ? call_model(own->items, count, result)
                       : tvm_function_call(kernel, own->items, count, result);
    }
    tvm_object_release(own);
    return status;
}

/* Python crashes on a failure that comes with no error. */
static int leave(TvmStatus status) {
    pthread_mutex_unlock(&turn);
    if (status == TVM_OK) return 0;
    if (__TVMFFIErrorSetRaisedFromCStr)
        __TVMFFIErrorSetRaisedFromCStr("RuntimeError", tvm_error_message());
    else if (TVMFFIErrorSetRaisedFromCStr)
        TVMFFIErrorSetRaisedFromCStr("RuntimeError", tvm_error_message());
    return -1;
}

TVM_API int __tvm_ffi_main(void *handle, const TvmValue *args, int32_t count, TvmValue *result) {
    (void)handle;
    pthread_mutex_lock(&turn);
    return leave(call(args, count, result));
}

TVM_API int __tvm_ffi_reset(void *handle, const TvmValue *args, int32_t count, TvmValue *result) {
    (void)handle, (void)args, (void)count, (void)result;
    pthread_mutex_lock(&turn);
    return leave(model ? tvm_model_reset(model) : TVM_OK);
}

// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)
