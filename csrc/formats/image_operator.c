/* csrc/formats/image_operator.c: decoding an image file that is a model's input.
 *
 * JPEG decoders differ in their last digits, and models are checked against libjpeg's. */
#include "ir/error.h"
#include "ir/register.h"

#include <limits.h>
#include <stb/stb_image.h>
#include <string.h>
#include <turbojpeg.h>

enum { CHANNELS = 3 };

typedef struct Encoded {
    const unsigned char *bytes;
    int size, height, width;
    tjhandle jpeg; /* NULL for the other formats */
} Encoded;

static const DLTensor *tensor_argument(TvmArgs args, int index, DLDataType dtype, int rank) {
    const DLTensor *tensor = tvm_arg_tensor(args, index);
    if (!tvm_dtype_equal(tensor->dtype, dtype) || tensor->ndim != rank ||
        !tvm_tensor_is_compact(tensor)) {
        tvm_raise("%s: argument %d must be a compact %s tensor of rank %d", args.function_name,
                  index + 1, tvm_dtype_text(dtype), rank);
    }
    return tensor;
}

static void close_jpeg(void *decoder) {
    tjDestroy(decoder);
}

static _Noreturn void refuse(const Encoded *file) {
    tvm_raise("the image is damaged, or is not a JPEG, PNG, BMP or PNM file (%s)",
              file->jpeg ? tjGetErrorStr2(file->jpeg) : stbi_failure_reason());
}

static Encoded read_header(TvmArgs args) {
    const DLTensor *tensor = tensor_argument(args, 0, (DLDataType){kDLUInt, 8, 1}, 1);
    if (tensor->shape[0] == 0 || tensor->shape[0] > INT_MAX)
        tvm_raise("the image is empty, or larger than 2 GB");
    Encoded file = {.bytes = tensor->data, .size = (int)tensor->shape[0]};
    int unused = 0;
    if (file.size < 2 || file.bytes[0] != 0xff || file.bytes[1] != 0xd8) {
        if (!stbi_info_from_memory(file.bytes, file.size, &file.width, &file.height, &unused))
            refuse(&file);
        return file;
    }
    file.jpeg = tjInitDecompress();
    if (!file.jpeg) tvm_raise_out_of_memory();
    tvm_pool_defer(close_jpeg, file.jpeg);
    if (tjDecompressHeader3(file.jpeg, file.bytes, (unsigned long)file.size, &file.width,
                            &file.height, &unused, &unused) != 0)
        refuse(&file);
    return file;
}

/* (uint8 bytes, int64 { 2 }): writes the height and the width. */
TVM_REGISTER(measure, "image.measure") {
    Encoded file = read_header(args);
    const DLTensor *sides = tensor_argument(args, 1, (DLDataType){kDLInt, 64, 1}, 1);
    if (sides->shape[0] != 2) tvm_raise("image.measure: the result holds two sides");
    memcpy(sides->data, (int64_t[]){file.height, file.width}, 2 * sizeof(int64_t));
    return tvm_value_none();
}

/* (uint8 bytes, uint8 { height, width, 3 }): writes red, green and blue. */
TVM_REGISTER(decode_into, "image.decode_into") {
    Encoded file = read_header(args);
    const DLTensor *image = tensor_argument(args, 1, (DLDataType){kDLUInt, 8, 1}, 3);
    if (image->shape[0] != file.height || image->shape[1] != file.width ||
        image->shape[2] != CHANNELS) {
        tvm_raise("the image is %d by %d, which is not the size asked for", file.height,
                  file.width);
    }
    if (file.jpeg) {
        if (tjDecompress2(file.jpeg, file.bytes, (unsigned long)file.size, image->data, file.width,
                          0, file.height, TJPF_RGB, TJFLAG_ACCURATEDCT) != 0)
            refuse(&file);
        return tvm_value_none();
    }
    int width = 0, height = 0, channels = 0;
    stbi_uc *pixels =
        stbi_load_from_memory(file.bytes, file.size, &width, &height, &channels, CHANNELS);
    if (!pixels) refuse(&file);
    tvm_pool_defer(stbi_image_free, pixels);
    if (width != file.width || height != file.height)
        tvm_raise("the image's header and pixels disagree");
    memcpy(image->data, pixels, (size_t)tvm_tensor_element_count(image));
    return tvm_value_none();
}
