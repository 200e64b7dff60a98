/* spec/hosts/read_digits.c: runs digits.so on pixels.f32, and prints the probabilities. */
#include "tvm/binding.h"

#include <stdio.h>

enum { BATCH = 10, PIXELS = 256, DIGITS = 10 };

int main(void) {
    static float pixels[BATCH][PIXELS];
    FILE *file = fopen("pixels.f32", "rb");
    if (!file) return 1;
    size_t read_count = fread(pixels, sizeof pixels, 1, file);
    if (fclose(file) != 0 || read_count != 1) return 1;

    int64_t shape[] = {BATCH, PIXELS};
    DLTensor input = {pixels, {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape, NULL, 0};
    TvmModel *model = tvm_model_load("digits.so");
    TvmTensor *output = NULL;
    if (!model || tvm_model_run_new(model, &input, &output)) {
        puts(tvm_error_message());
        return 1;
    }
    for (int i = 0; i < BATCH * DIGITS; i++) {
        printf("%.9f\n", ((const float *)output->dl.data)[i]);
    }
    tvm_object_release(output);
    tvm_model_free(model);
    return 0;
}
