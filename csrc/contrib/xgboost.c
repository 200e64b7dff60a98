/* csrc/contrib/xgboost.c: boosted trees, as the tuner's model of speed.
 *
 *   predict = contrib.xgboost.fit(features, labels, rounds, { "name", "value", ... })
 *   predict(features, scores)
 *
 * Features are a float32 matrix with a row for each example. The library is opened on first use. */
#include "ir/error.h"
#include "ir/pool.h"
#include "ir/register.h"
#include "runtime/platform.h"
#include "runtime/tensor.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* From xgboost/c_api.h, so that building needs no header of XGBoost. Each gives 0 on success. */
#define ROUTINES(X)                                                                                \
    X(const char *, XGBGetLastError, (void))                                                       \
    X(int, XGDMatrixCreateFromMat, (const float *, uint64_t, uint64_t, float, void **))            \
    X(int, XGDMatrixSetFloatInfo, (void *, const char *, const float *, uint64_t))                 \
    X(int, XGDMatrixFree, (void *))                                                                \
    X(int, XGBoosterCreate, (void *const *, uint64_t, void **))                                    \
    X(int, XGBoosterSetParam, (void *, const char *, const char *))                                \
    X(int, XGBoosterUpdateOneIter, (void *, int, void *))                                          \
    X(int, XGBoosterPredict, (void *, void *, int, unsigned, int, uint64_t *, const float **))     \
    X(int, XGBoosterFree, (void *))

typedef struct Booster {
    void *trees, *examples;
/* NOLINTNEXTLINE(bugprone-macro-parentheses): they are parts of a declaration */
#define FIELD(Result, name, parameters) Result(*name) parameters;
    ROUTINES(FIELD)
#undef FIELD
} Booster;

static void free_booster(void *handle) {
    Booster *booster = handle;
    if (booster->trees) booster->XGBoosterFree(booster->trees);
    if (booster->examples) booster->XGDMatrixFree(booster->examples);
    free(booster);
}

static void find_routines(Booster *booster) {
    void *library = tvm_platform_open_library("libxgboost.so.0");
    if (!library) {
        tvm_raise("XGBTuner needs XGBoost; install the package libxgboost0 (%s)",
                  tvm_error_message());
    }
#define FIND(Result, name, parameters)                                                             \
    *(void **)&booster->name = tvm_platform_find_symbol(library, #name);                           \
    if (!booster->name) tvm_check(TVM_FAILED);
    ROUTINES(FIND)
#undef FIND
}

static float *compact_floats(const DLTensor *tensor, int32_t rank) {
    bool fits = tensor->ndim == rank && tensor->dtype.code == kDLFloat &&
                tensor->dtype.bits == 32 && tensor->device.device_type == kDLCPU &&
                tvm_tensor_is_compact(tensor);
    return fits ? tvm_tensor_get_first(tensor) : NULL;
}

/* Gives NULL, or what is wrong. */
static const char *new_matrix(const Booster *booster, const DLTensor *features,
                              const DLTensor *column, void **matrix) {
    if (!compact_floats(features, 2) || !compact_floats(column, 1) ||
        column->shape[0] != features->shape[0]) {
        return "expected a float32 matrix, and a vector with an element for each row";
    }
    int status =
        booster->XGDMatrixCreateFromMat(compact_floats(features, 2), (uint64_t)features->shape[0],
                                        (uint64_t)features->shape[1], NAN, matrix);
    return status ? booster->XGBGetLastError() : NULL;
}

static TvmStatus predict(void *handle, const TvmValue *args, int32_t count, TvmValue *result) {
    (void)result;
    const Booster *booster = handle;
    if (count != 2 || args[0].type != TVM_TYPE_TENSOR || args[1].type != TVM_TYPE_TENSOR) {
        return tvm_fail("xgboost: expected two tensors");
    }
    const TvmTensor *features = (const TvmTensor *)args[0].as_object;
    const DLTensor *scores = &((const TvmTensor *)args[1].as_object)->dl;
    void *matrix = NULL;
    const char *failure = new_matrix(booster, &features->dl, scores, &matrix);
    if (failure) return tvm_fail("xgboost: %s", failure);
    uint64_t length = 0;
    const float *predicted = NULL;
    TvmStatus status = TVM_OK;
    if (booster->XGBoosterPredict(booster->trees, matrix, 0, 0, 0, &length, &predicted)) {
        status = tvm_fail("xgboost: %s", booster->XGBGetLastError());
    } else if (length == (uint64_t)scores->shape[0] && length > 0) {
        memcpy(compact_floats(scores, 1), predicted, length * sizeof *predicted);
    }
    booster->XGDMatrixFree(matrix);
    return status;
}

static void check(const Booster *booster, int status) {
    if (status) tvm_raise("xgboost: %s", booster->XGBGetLastError());
}

TVM_REGISTER(fit, "contrib.xgboost.fit") {
    const DLTensor *features = tvm_arg_tensor(args, 0), *labels = tvm_arg_tensor(args, 1);
    TvmArgs settings = tvm_arg_items(args, 3);
    Booster *booster = calloc(1, sizeof *booster);
    TvmFunction *predictor = booster ? tvm_function_new(predict, booster, free_booster) : NULL;
    if (!predictor) {
        free(booster);
        tvm_raise("xgboost: out of memory");
    }
    tvm_pool_adopt(predictor);
    find_routines(booster);
    const char *failure = new_matrix(booster, features, labels, &booster->examples);
    if (failure) tvm_raise("xgboost: %s", failure);
    check(booster,
          booster->XGDMatrixSetFloatInfo(booster->examples, "label", compact_floats(labels, 1),
                                         (uint64_t)labels->shape[0]));
    check(booster, booster->XGBoosterCreate(&booster->examples, 1, &booster->trees));
    for (int i = 0; i + 1 < settings.count; i += 2) {
        check(booster, booster->XGBoosterSetParam(booster->trees, tvm_arg_string(settings, i),
                                                  tvm_arg_string(settings, i + 1)));
    }
    for (int round = 0; round < tvm_arg_int(args, 2); round++) {
        check(booster, booster->XGBoosterUpdateOneIter(booster->trees, round, booster->examples));
    }
    return tvm_value_object(predictor);
}
