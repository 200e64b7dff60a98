/* csrc/formats/image.c: the bytes of PNG and JPEG files, to and from tensors, by stb. */
#include "ir/error.h"
#include "ir/pool.h"
#include "ir/register.h"

#include <limits.h>
#include <stb/stb_image.h>
#include <stb/stb_image_write.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { JPEG_QUALITY = 95, LONGEST_JPEG_SIDE = 65535, MOST_CHANNELS = 4 };
/* stb counts in int, and its buffers double as they grow. */
enum { MOST_BYTES_TO_ENCODE = INT_MAX / 4, PNG_COPIES = 5, PNG_TABLE_BYTES = 8 << 20 };

/* image.decode(bytes): uint8 or uint16 { height, width, channels }. */
TVM_REGISTER(image_decode, "image.decode") {
    const TvmString *file = tvm_arg_object(args, 0, TVM_TYPE_STRING);
    if (file->size > INT_MAX) tvm_raise("it is larger than 2 GB");
    const stbi_uc *bytes = (const stbi_uc *)file->data;
    int size = (int)file->size, width = 0, height = 0, channels = 0;
    bool is_wide = stbi_is_16_bit_from_memory(bytes, size);
    void *pixels =
        is_wide ? (void *)stbi_load_16_from_memory(bytes, size, &width, &height, &channels, 0)
                : (void *)stbi_load_from_memory(bytes, size, &width, &height, &channels, 0);
    if (!pixels) tvm_raise("it is damaged, or not supported (%s)", stbi_failure_reason());
    tvm_pool_defer(stbi_image_free, pixels);
    DLDataType dtype = {kDLUInt, is_wide ? 16 : 8, 1};
    TvmTensor *image =
        tvm_pool_adopt(tvm_tensor_new(3, (int64_t[]){height, width, channels}, dtype));
    memcpy(image->dl.data, pixels, (size_t)tvm_tensor_element_count(&image->dl) * dtype.bits / 8);
    return tvm_value_object(image);
}

typedef struct Output {
    FILE *stream;
    bool is_short; /* a stream in memory does not remember that it could not grow */
} Output;

static void append(void *self, void *data, int size) {
    Output *output = self;
    output->is_short |= fwrite(data, 1, (size_t)size, output->stream) != (size_t)size;
}

static void check_encodable(const DLTensor *image, bool is_jpeg) {
    bool is_bytes = tvm_dtype_equal(image->dtype, (DLDataType){kDLUInt, 8, 1});
    if (!is_bytes || image->ndim != 3 || image->shape[2] > MOST_CHANNELS) {
        tvm_raise("an image must be uint8 { height, width, channels }, with 1 to 4 channels");
    }
    if (!tvm_tensor_is_compact(image)) tvm_raise("the image must be compact");
    int64_t count = tvm_tensor_element_count(image);
    if (count == 0) tvm_raise("the image is empty");
    bool is_long = image->shape[0] > LONGEST_JPEG_SIDE || image->shape[1] > LONGEST_JPEG_SIDE;
    if (count > MOST_BYTES_TO_ENCODE || (is_jpeg && is_long)) tvm_raise("the image is too large");
}

/* image.encode(image, "png" or "jpeg") */
TVM_REGISTER(image_encode, "image.encode") {
    const DLTensor *image = &((TvmTensor *)tvm_arg_object(args, 0, TVM_TYPE_TENSOR))->dl;
    bool is_jpeg = tvm_arg_choice(args, 1, (const char *const[]){"png", "jpeg", NULL}) == 1;
    check_encodable(image, is_jpeg);
    int height = (int)image->shape[0], width = (int)image->shape[1];
    int channels = (int)image->shape[2];
    char *data = NULL;
    size_t size = 0;
    /* stb aborts if a PNG's buffers cannot grow. */
    tvm_check_headroom(PNG_TABLE_BYTES + PNG_COPIES * (size_t)tvm_tensor_element_count(image));
    Output output = {.stream = open_memstream(&data, &size)};
    if (!output.stream) tvm_raise_out_of_memory();
    bool is_written =
        is_jpeg ? stbi_write_jpg_to_func(append, &output, width, height, channels, image->data,
                                         JPEG_QUALITY)
                : stbi_write_png_to_func(append, &output, width, height, channels, image->data, 0);
    is_written &= fclose(output.stream) == 0 && !output.is_short && data;
    tvm_pool_defer(free, data);
    if (!is_written) tvm_raise_out_of_memory();
    return tvm_value_object(tvm_string_of(data, size));
}
