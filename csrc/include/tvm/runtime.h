/* tvm/runtime.h: models, jobs, threads and memory; and values, objects, tensors and functions.
 *
 * The layouts of TvmValue, TvmObject and TvmTensor, and the type numbers, are those of tvm-ffi.
 * Nothing here unwinds: a function that fails returns TVM_FAILED or NULL, and leaves the cause
 * as the calling thread's error. A `_new` result belongs to the caller, who releases it. */
#ifndef TVM_RUNTIME_H
#define TVM_RUNTIME_H

#include <dlpack/dlpack.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#if defined(_WIN32)
#define TVM_API
#define TVM_PRINTF(format_index)
#else
#define TVM_API __attribute__((visibility("default")))
#define TVM_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#endif

typedef int TvmStatus;
enum { TVM_OK = 0, TVM_FAILED = -1 };

/* ---- Values and objects ---- */

enum {
    TVM_TYPE_NONE = 0,
    TVM_TYPE_INT = 1,
    TVM_TYPE_BOOL = 2, /* in as_int */
    TVM_TYPE_FLOAT = 3,
    TVM_TYPE_POINTER = 4,
    TVM_TYPE_DTYPE = 5,
    TVM_TYPE_DLTENSOR = 7, /* a borrowed DLTensor, in as_pointer */
    TVM_TYPE_FIRST_OBJECT = 64,
    TVM_TYPE_STRING = 65,
    TVM_TYPE_ERROR = 67,
    TVM_TYPE_FUNCTION = 68,
    TVM_TYPE_TENSOR = 70,
    TVM_TYPE_ARRAY = 71,
    TVM_TYPE_MAP = 72,
    TVM_TYPE_FIRST_NODE = 128,    /* the compiler's node table */
    TVM_TYPE_FIRST_DYNAMIC = 384, /* handed out by tvm_type_register */
    TVM_TYPE_LIMIT = 512
};

typedef struct TvmObject {
    uint64_t references; /* changed atomically, by retain and release only */
    int32_t type;
    uint32_t padding;
    void (*deleter)(void *self, int flags); /* releases what the object holds, and frees it */
} TvmObject;

typedef struct TvmValue {
    int32_t type;
    uint32_t zero;
    union {
        int64_t as_int;
        double as_float;
        void *as_pointer;
        DLDataType as_dtype;
        TvmObject *as_object;
    };
} TvmValue;

/* Allocates `size` zeroed bytes that start with a TvmObject holding one reference.
 * The deleter ends with tvm_free(self). */
TVM_API void *tvm_object_new(size_t size, int32_t type, void (*deleter)(void *self, int flags));
/* Both accept NULL. Releasing a chain of any length uses constant stack. */
TVM_API void *tvm_object_retain(const void *object);
TVM_API void tvm_object_release(const void *object);
TVM_API void tvm_free(void *memory);

static inline TvmValue tvm_value_none(void) {
    TvmValue value = {TVM_TYPE_NONE, 0, {0}};
    return value;
}

static inline TvmValue tvm_value_int(int64_t number) {
    TvmValue value = {TVM_TYPE_INT, 0, {number}};
    return value;
}

static inline TvmValue tvm_value_bool(bool truth) {
    TvmValue value = {TVM_TYPE_BOOL, 0, {truth}};
    return value;
}

static inline TvmValue tvm_value_float(double number) {
    TvmValue value = {TVM_TYPE_FLOAT, 0, {0}};
    value.as_float = number;
    return value;
}

static inline TvmValue tvm_value_dtype(DLDataType dtype) {
    TvmValue value = {TVM_TYPE_DTYPE, 0, {0}};
    value.as_dtype = dtype;
    return value;
}

/* Takes no reference. NULL gives none. */
static inline TvmValue tvm_value_object(const void *object) {
    TvmValue value = {object ? ((const TvmObject *)object)->type : TVM_TYPE_NONE, 0, {0}};
    value.as_object = (TvmObject *)object;
    return value;
}

static inline TvmValue tvm_value_retain(TvmValue value) {
    if (value.type >= TVM_TYPE_FIRST_OBJECT) tvm_object_retain(value.as_object);
    return value;
}

static inline void tvm_value_release(TvmValue value) {
    if (value.type >= TVM_TYPE_FIRST_OBJECT) tvm_object_release(value.as_object);
}

/* How a host language sees a type of object. It must outlive the process. */
typedef struct TvmTypeInfo {
    const char *name;   /* "For" */
    const char *family; /* "Stmt": a class shared by several types, or NULL */
    /* Gives the caller the named field, or returns false if there is none. May be NULL.
     * If it fails to make the value, it also sets the type of `result` to TVM_TYPE_ERROR. */
    bool (*get_field)(const TvmObject *self, const char *name, TvmValue *result);
} TvmTypeInfo;

/* Describes type number `type`, or a fresh number if it is -1, and returns the number. */
TVM_API int32_t tvm_type_register(int32_t type, const TvmTypeInfo *info);
/* Never NULL: a type that nobody described is a plain "Object". */
TVM_API const TvmTypeInfo *tvm_type_info(int32_t type);
/* A name for messages, for plain types and objects alike. */
TVM_API const char *tvm_type_name(int32_t type);

/* ---- Errors ---- */

/* Sets the thread's error, and returns TVM_FAILED. */
TVM_API TvmStatus tvm_fail(const char *format, ...) TVM_PRINTF(1);
/* The thread's latest error, valid until its next one. */
TVM_API const char *tvm_error_message(void);
/* Marks the thread's error with a pointer that is only ever compared, by which a host knows its
 * own error when that comes back to it. The next tvm_fail clears the mark. */
TVM_API void tvm_error_attach(const void *payload);
TVM_API const void *tvm_error_payload(void);

/* ---- Strings, arrays and maps: immutable once shared ---- */

typedef struct TvmString {
    TvmObject object;
    const char *data; /* any bytes, with a NUL after them */
    size_t size;
} TvmString;

typedef struct TvmArray {
    TvmObject object;
    TvmValue *items; /* the array owns them */
    int64_t count;
} TvmArray;

/* Entries are sorted by the content of their keys, so equal maps have equal order. */
typedef struct TvmMap {
    TvmObject object;
    TvmString **keys;
    TvmValue *values;
    int64_t count;
} TvmMap;

TVM_API TvmString *tvm_string_new(const char *data, size_t size);
TVM_API int tvm_string_compare(const TvmString *a, const TvmString *b);
/* Retains the items. With NULL `items` they are none, for the caller to fill before sharing. */
TVM_API TvmArray *tvm_array_new(const TvmValue *items, int64_t count);
/* Retains keys and values. Of equal keys the last wins. */
TVM_API TvmMap *tvm_map_new(TvmString *const *keys, const TvmValue *values, int64_t count);
/* Borrowed from the map; none if the key is absent. */
TVM_API TvmValue tvm_map_get(const TvmMap *map, const char *key);

/* ---- Packed functions ---- */

/* The caller keeps the arguments, presets `result` to none, and owns what is put there. */
typedef TvmStatus (*TvmPackedCall)(void *handle, const TvmValue *args, int32_t count,
                                   TvmValue *result);

typedef struct TvmFunction {
    TvmObject object;
    TvmPackedCall call;
    void *handle;
    void (*free_handle)(void *handle); /* may be NULL */
} TvmFunction;

TVM_API TvmFunction *tvm_function_new(TvmPackedCall call, void *handle,
                                      void (*free_handle)(void *handle));
TVM_API TvmStatus tvm_function_call(const TvmFunction *function, const TvmValue *args,
                                    int32_t count, TvmValue *result);
/* Adds to the process's registry, which retains the function. Fails if the name is taken. */
TVM_API TvmStatus tvm_function_register(const char *name, TvmFunction *function);
/* Borrowed from the registry, for the life of the process; NULL if absent (no error is set). */
TVM_API TvmFunction *tvm_function_find(const char *name);

/* ---- Element types and tensors ---- */

/* DLPack 0.6 has no code for booleans; this is the later versions'. A bool takes 8 bits. */
enum { TVM_DTYPE_BOOL = 6 };
enum { TVM_MAX_RANK = 16, TVM_ALIGNMENT = 64, TVM_DTYPE_NAME_SIZE = 24 };

/* "float32", "bool", "int8x16". */
TVM_API TvmStatus tvm_dtype_parse(const char *name, DLDataType *dtype);
/* Writes the name into `buffer`, and returns it. */
TVM_API const char *tvm_dtype_name(DLDataType dtype, char buffer[TVM_DTYPE_NAME_SIZE]);

static inline bool tvm_dtype_equal(DLDataType a, DLDataType b) {
    return a.code == b.code && a.bits == b.bits && a.lanes == b.lanes;
}

/* One element in memory, as a bool, int or float value. A uint64 keeps its bits in as_int. */
TVM_API TvmValue tvm_element_load(DLDataType dtype, const void *address);
/* Stores a bool, int or float value. Floats round to nearest even; integers wrap; a float
 * becomes an integer by truncating and saturating, and NaN becomes 0. */
TVM_API void tvm_element_store(DLDataType dtype, void *address, TvmValue value);

/* Only the functions below make one, and `dl` then never changes. `dl.strides` is always set and
 * `dl.byte_offset` always 0. */
typedef struct TvmTensor {
    TvmObject object;
    DLTensor dl;
} TvmTensor;

/* Compact, aligned to TVM_ALIGNMENT, and not initialised. */
TVM_API TvmTensor *tvm_tensor_new(int32_t rank, const int64_t *shape, DLDataType dtype);
/* The same on a device (tvm/device.h), or the CPU. The number -1 stands for the default one. */
TVM_API TvmTensor *tvm_tensor_new_on(DLDevice device, int32_t rank, const int64_t *shape,
                                     DLDataType dtype);
/* A view of memory that `owner` (retained; may be NULL) keeps alive. Copies shape and strides. */
TVM_API TvmTensor *tvm_tensor_view_new(const DLTensor *description, const void *owner);
/* Shares the producer's data, and calls its deleter when the last reference goes.
 * On failure `managed` is still the caller's. */
TVM_API TvmTensor *tvm_tensor_from_dlpack(DLManagedTensor *managed);
/* The consumer calls the result's deleter. */
TVM_API DLManagedTensor *tvm_tensor_to_dlpack(TvmTensor *tensor);
TVM_API int64_t tvm_tensor_element_count(const DLTensor *tensor);
TVM_API bool tvm_tensor_is_compact(const DLTensor *tensor);
/* Either may be strided or on a device, and they may overlap.
 * If shape or dtype differ, fails and leaves `destination` unchanged. */
TVM_API TvmStatus tvm_tensor_copy(const DLTensor *destination, const DLTensor *source);

/* ---- Models ---- */

/* Code and weights, with an arena and a state of its own. It runs one call or job at a time, on any
 * thread, and refuses another meanwhile. */
typedef struct TvmModel TvmModel;

typedef struct TvmTensorInfo {
    const char *name; /* this and `dimensions` are borrowed from the model */
    DLDataType dtype;
    int32_t rank;
    int64_t shape[TVM_MAX_RANK];          /* -1 where it is open */
    const char *dimensions[TVM_MAX_RANK]; /* the name or formula of an open extent, or NULL */
    bool is_sized_by_run; /* its shape depends on data: this one is its bound, or 0 for none */
    double scale;         /* 0, or an integer q stands for (q - zero_point) * scale */
    int64_t zero_point;
} TvmTensorInfo;

/* From what `export` wrote. It keeps its own copy, so the file or the bytes may then go. A path is
 * UTF-8. A module is native code: load only one that you would run. */
TVM_API TvmModel *tvm_model_load(const char *path);
TVM_API TvmModel *tvm_model_load_bytes(const void *bytes, size_t size);
/* The same, for a module that was exported with `weights`: it takes these, which may be those of a
 * retrained network. To swap them in a running game, pass the old model's state to the new one. */
TVM_API TvmModel *tvm_model_load_with_weights(const char *path, const char *weights_path);
TVM_API TvmModel *tvm_model_load_bytes_with_weights(const void *bytes, size_t size,
                                                    const void *weights, size_t weights_size);
/* An exported kernel, for tvm_function_call; release it with tvm_object_release. */
TVM_API TvmFunction *tvm_kernel_load(const char *path);
TVM_API TvmFunction *tvm_kernel_load_bytes(const void *bytes, size_t size);
/* Shares the code and the weights. Its state is zeros, and its seed 0. */
TVM_API TvmModel *tvm_model_clone(const TvmModel *model);
/* Accepts NULL. The model lives on for as long as a job of its own does. */
TVM_API void tvm_model_free(TvmModel *model);

TVM_API int32_t tvm_model_get_input_count(const TvmModel *model);
TVM_API int32_t tvm_model_get_output_count(const TvmModel *model);
TVM_API TvmStatus tvm_model_get_input(const TvmModel *model, int32_t index, TvmTensorInfo *info);
TVM_API TvmStatus tvm_model_get_output(const TvmModel *model, int32_t index, TvmTensorInfo *info);
/* Describes each output as it would be for these inputs, whose elements are not read. */
TVM_API TvmStatus tvm_model_plan(TvmModel *model, const DLTensor *inputs, TvmTensorInfo *outputs);

/* Takes an array of each, in the model's order, in the host's own memory and with any strides.
 * While shapes repeat it allocates nothing. An output that is sized by the run must be compact and
 * have room; the run writes its `shape`, and its `strides` if it has them. */
TVM_API TvmStatus tvm_model_run(TvmModel *model, const DLTensor *inputs, DLTensor *outputs);

/* The next run starts from a state of zeros. */
TVM_API TvmStatus tvm_model_reset(TvmModel *model);
/* Restarts the random operators. */
TVM_API TvmStatus tvm_model_seed(TvmModel *model, uint64_t seed);
/* Sets `size` to the bytes that the state and the seed take, and writes them unless `buffer` is
 * NULL. Fails if they do not fit. */
TVM_API TvmStatus tvm_model_get_state(TvmModel *model, void *buffer, size_t capacity, size_t *size);
/* Bytes that are damaged, newer or another model's are a failure, which changes nothing. */
TVM_API TvmStatus tvm_model_set_state(TvmModel *model, const void *bytes, size_t size);

/* ---- Exports that are linked into the program ---- */

/* What an exported .o or .c defines, as NAME_module, if it needs the runtime. */
typedef struct TvmLinked TvmLinked;

/* Both use the code and the weights where they are. NULL on failure. */
TVM_API TvmModel *tvm_model_load_linked(const TvmLinked *linked);
/* Of a kernel or script. Call it with tvm_function_call, and release it as an object. */
TVM_API TvmFunction *tvm_kernel_load_linked(const TvmLinked *linked);

/* ---- Jobs: runs that outlast a call ---- */

/* One thread at a time may use it. One that fails or is cancelled leaves the state as it was. */
typedef struct TvmJob TvmJob;

/* Both check the tensors at once. The elements, and the array `outputs`, must stay in place until
 * the job is done. The first runs on a thread of the model's, the second in tvm_job_advance. */
TVM_API TvmJob *tvm_model_start(TvmModel *model, const DLTensor *inputs, DLTensor *outputs);
TVM_API TvmJob *tvm_model_steps(TvmModel *model, const DLTensor *inputs, DLTensor *outputs);
/* Works for about that long, on the calling thread only. */
TVM_API TvmStatus tvm_job_advance(TvmJob *job, double seconds);
/* Whether it has succeeded, failed or been cancelled. It never waits. */
TVM_API bool tvm_job_done(TvmJob *job);
/* Returns when it is done, and fails unless it succeeded. */
TVM_API TvmStatus tvm_job_wait(TvmJob *job);
/* Returns when it is done, which is after one more step at most. */
TVM_API void tvm_job_cancel(TvmJob *job);
/* Cancels it first. Accepts NULL. */
TVM_API void tvm_job_free(TvmJob *job);

/* ---- Threads and memory, for the whole process ---- */

/* The most threads that a run uses, the caller's among them: 1 to 256. */
TVM_API TvmStatus tvm_set_threads(int32_t count);
/* 0, with an error, if it comes from a TVM_NUM_THREADS that is not valid. */
TVM_API int32_t tvm_get_threads(void);
/* How long a worker looks for more work before it sleeps: 0 to 1 second. */
TVM_API TvmStatus tvm_set_spin(double seconds);
TVM_API double tvm_get_spin(void);

typedef struct TvmParallel {
    /* Calls body(data, index) once for each index in [0, count), on any threads and in any order,
     * and returns when all have returned. Several runs may call it at once. */
    void (*run)(void *user, void (*body)(void *data, int32_t index), void *data, int32_t count);
    void *user;
} TvmParallel;

/* Shares steps through the host's job system, which must outlive the runs that begin before it is
 * replaced. NULL goes back to the runtime's own workers. */
TVM_API void tvm_set_parallel(const TvmParallel *parallel);

typedef struct TvmAllocator {
    void *(*allocate)(void *user, size_t size); /* aligned as malloc's; NULL if there is none */
    void (*free)(void *user, void *memory);
    void *user;
} TvmAllocator;

/* Any thread may call the allocator. Each block goes back to the one that gave it, which must
 * outlive it. NULL goes back to malloc. */
TVM_API void tvm_set_allocator(const TvmAllocator *allocator);

#ifdef __cplusplus
}
#endif
#endif
