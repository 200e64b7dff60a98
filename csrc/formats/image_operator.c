/* csrc/formats/image_operator.c: decoding an image file that is a model's input.
 *
 * JPEG decoders differ in their last digits, and models are checked against libjpeg's. */
#include "ir/error.h"
#include "ir/register.h"

#include <ctype.h>
#include <limits.h>
#include <stb/stb_image.h>
#include <string.h>
#include <turbojpeg.h>

enum { CHANNELS = 3, LONGEST_SIDE = 1 << 24 /* stb's */ };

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

static bool starts_with(const Encoded *file, const char *mark) {
    return file->size >= (int)strlen(mark) && memcmp(file->bytes, mark, strlen(mark)) == 0;
}

/* Where a PNM file's pixels start: past its mark, three numbers, and one space. */
static int64_t pnm_header_size(const Encoded *file) {
    int64_t at = 2;
    for (int number = 0; number < 3; number++) {
        bool is_comment = false;
        for (; at < file->size && (is_comment || !isdigit(file->bytes[at])); at++) {
            unsigned char byte = file->bytes[at];
            is_comment = byte == '#' || (is_comment && byte != '\n' && byte != '\r');
        }
        while (at < file->size && isdigit(file->bytes[at]))
            at++;
    }
    return at + 1;
}

static bool is_whole_pnm(const Encoded *file, int channels) {
    return (file->size - pnm_header_size(file)) / channels >= (int64_t)file->width * file->height;
}

/* Rows are padded to 32 bits, which some writers leave off the last. */
static bool is_whole_bmp(const Encoded *file) {
    enum {
        START_AT = 10,
        HEADER_SIZE_AT = 14,
        OLD_HEADER_SIZE = 12,
        OLD_BITS_AT = 24,
        BITS_AT = 28
    };
    if (file->size <= BITS_AT) return false;
    uint32_t start = 0;
    memcpy(&start, file->bytes + START_AT, sizeof start);
    int bits_at = file->bytes[HEADER_SIZE_AT] == OLD_HEADER_SIZE ? OLD_BITS_AT : BITS_AT;
    int64_t row_bits = (int64_t)file->width * file->bytes[bits_at];
    return start + (row_bits + 31) / 32 * 4 * (file->height - 1) + (row_bits + 7) / 8 <= file->size;
}

/* stb would try five more formats, and takes many bytes for TGA, which has no mark. It does not
 * notice that a BMP or PNM file is cut short, and reads past its own buffer for a 16-bit PNM. */
static void read_header_by_stb(Encoded *file) {
    bool is_bmp = starts_with(file, "BM");
    bool is_pnm = starts_with(file, "P5") || starts_with(file, "P6");
    if (!is_bmp && !is_pnm && !starts_with(file, "\x89PNG"))
        tvm_raise("the image is not a JPEG, PNG, BMP or PNM file");
    int channels = 0;
    if (!stbi_info_from_memory(file->bytes, file->size, &file->width, &file->height, &channels))
        refuse(file);
    /* A BMP file whose rows go down from the top has a negative height. */
    if (is_bmp && file->height < 0 && file->height >= -LONGEST_SIDE) file->height = -file->height;
    if (file->width < 1 || file->height < 1 || file->width > LONGEST_SIDE ||
        file->height > LONGEST_SIDE)
        tvm_raise("the image is damaged: it is %d by %d", file->height, file->width);
    if (is_pnm && stbi_is_16_bit_from_memory(file->bytes, file->size))
        tvm_raise("PNM images of 16 bits are not supported");
    if ((is_bmp && !is_whole_bmp(file)) || (is_pnm && !is_whole_pnm(file, channels)))
        tvm_raise("the image is truncated");
}

static Encoded read_header(TvmArgs args) {
    const DLTensor *tensor = tensor_argument(args, 0, (DLDataType){kDLUInt, 8, 1}, 1);
    if (tensor->shape[0] == 0 || tensor->shape[0] > INT_MAX)
        tvm_raise("the image is empty, or larger than 2 GB");
    Encoded file = {.bytes = tensor->data, .size = (int)tensor->shape[0]};
    if (!starts_with(&file, "\xff\xd8")) {
        read_header_by_stb(&file);
        return file;
    }
    int unused = 0;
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
