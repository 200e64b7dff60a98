/* csrc/runtime/module/manifest.c: the list of what a module holds, and where. */
#include "runtime/module/format.h"

static void code_section(TvmCodec *codec, const TvmSection *section) {
    tvm_code_size(codec, &section->offset);
    tvm_code_size(codec, &section->size);
    tvm_code_bits(codec, &section->checksum);
}

static void code_variant(TvmCodec *codec, const TvmVariant *variant, const TvmManifest *manifest) {
    (void)manifest;
    tvm_code_text(codec, &variant->name);
    tvm_code_count(codec, &variant->feature_count);
    tvm_code_texts(codec, &variant->features, variant->feature_count);
    tvm_code_count(codec, &variant->symbol_count);
    tvm_code_texts(codec, &variant->symbols, variant->symbol_count);
    code_section(codec, &variant->library);
    code_section(codec, &variant->parts);
}

void tvm_code_manifest(TvmCodec *codec, const TvmManifest *manifest) {
    size_t begun = tvm_code_begin_record(codec);
    tvm_code_text(codec, &manifest->machine);
    tvm_code_value(codec, &manifest->notes);
    tvm_codec_expect(codec, manifest->notes.type == TVM_TYPE_MAP);
    code_section(codec, &manifest->weights);
    tvm_code_text_or_null(codec, &manifest->weights_file);
    tvm_code_text_or_null(codec, &manifest->network);
    tvm_code_count(codec, &manifest->variant_count);
    TVM_CODE_RECORDS(codec, manifest->variants, manifest->variant_count, code_variant, manifest)
    tvm_code_end_record(codec, begun);
}
