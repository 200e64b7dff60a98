/* csrc/codegen/source/cuda_dialect.c: CUDA C++, for reading and for nvcc. It needs no header of the
 * toolkit's. */
#include "codegen/source/c_family.h"

static const TvmSpelling intrinsics[TVM_CALL_CLZ + 1] = {
    [TVM_CALL_POPCOUNT] = {"popcount", .element = "($T)__popcll((uint$W_t)$a)"},
    [TVM_CALL_CLZ] = {"clz", .element = "($T)(__clzll((uint$W_t)$a) - (64 - $W))"},
};

static const TvmSpelling operations[TVM_OP_COUNT] = {
    LOGIC_OF_C,
    CASTS_OF_C,
    SCALAR_ACCESSES("$b"),
    [TVM_OP_REINTERPRET] = {"reinterpret", .body = "memcpy(&r, &a, sizeof r);"},
    [TVM_OP_FROM_FLOAT16] = {"convert",
                             .body = "asm(\"cvt.f32.f16 %0, %1;\" : \"=f\"(r) : \"h\"(a));"},
    [TVM_OP_TO_FLOAT16] = {"convert",
                           .body = "asm(\"cvt.rn.f16.f32 %0, %1;\" : \"=h\"(r) : \"f\"(a));"},
};

static const char preamble[] =
    "/* Kernels made by tvm. They depend on exact rounding: compile them with --fmad=false. */\n"
    "#include <math.h>\n"
    "#include <stdint.h>\n"
    "#include <string.h>\n\n"
    "#pragma nv_diag_suppress 177, 186, 550 /* unused names, and comparisons that always hold "
    "*/\n\n"
    "extern __shared__ __align__(16) char dynamic_shared[];\n\n"
    "#define TVM_WORD(address, number) ((uint32_t *)(address))[number]\n"
    "#define TVM_MMA(type, c, a, b) \\\n"
    "    asm volatile(\"mma.sync.aligned.m16n8k16.row.col.f32.\" type \".\" type \".f32 \" \\\n"
    "        \"{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};\" \\\n"
    "        : \"+f\"((c)[0]), \"+f\"((c)[1]), \"+f\"((c)[2]), \"+f\"((c)[3]) \\\n"
    "        : \"r\"(TVM_WORD(a, 0)), \"r\"(TVM_WORD(a, 1)), \"r\"(TVM_WORD(a, 2)), \\\n"
    "          \"r\"(TVM_WORD(a, 3)), \"r\"(TVM_WORD(b, 0)), \"r\"(TVM_WORD(b, 1)))\n"
    "#define TVM_LOAD_MATRICES(order, to, row) \\\n"
    "    asm volatile(\"ldmatrix.sync.aligned.m8n8.x4\" order \".shared.b16 \" \\\n"
    "        \"{%0, %1, %2, %3}, [%4];\" \\\n"
    "        : \"=r\"(TVM_WORD(to, 0)), \"=r\"(TVM_WORD(to, 1)), \"=r\"(TVM_WORD(to, 2)), \\\n"
    "          \"=r\"(TVM_WORD(to, 3)) \\\n"
    "        : \"r\"((uint32_t)__cvta_generic_to_shared(row)) : \"memory\")\n\n";

static const TvmDeviceDialect device = {
    .kernel = "extern \"C\" __global__ void __launch_bounds__($x * $y * $z)\n"
              "$N($P\n"
              "        int first_x, int first_y, int first_z$A) {\n"
              "$G$B}\n\n",
    .buffer = "\n        $Q$T *$R$N,",
    .read_only = "const ",
    .written = "",
    .fenced = "",
    .unique = "__restrict__ ",
    .aligned = "$N = ($T *)__builtin_assume_aligned($N, 16);",
    .failure = "\n        int *failure,",
    .scalar = ", $T $N",
    .shared_array = "    __shared__ __align__(16) $T $N[$a];\n",
    .dynamic_shared_array = "    $T *const $N = ($T *)(dynamic_shared + $b);\n",
    .block_index = "(int)blockIdx.$a + first_$a",
    .thread_index = "(int)threadIdx.$a",
    .barrier = "__syncthreads();",
    .global_barrier = "__syncthreads();",
    .report = "report(failure, $a, $b, $c);",
    .reporter = "static __device__ void report(int *failure, int check, int64_t index, int64_t "
                "extent)" REPORTING("atomicCAS(failure", "(int)"),
    .atomic_add = {{"atomicAdd(&$a[$b], ($T)$c);",
                    "atomicAdd((unsigned long long *)&$a[$b], (unsigned long long)$c);"},
                   {"atomicAdd(&$a[$b], $c);", "atomicAdd(&$a[$b], $c);"}},
    .global_space = "",
    .shared_space = "",
    .shuffle = "__shfl_sync(0xffffffffu, $a, (int)($b))",
    .mma = "TVM_MMA(\"$T\", $a, $b, $c);",
    .load_matrices = "TVM_LOAD_MATRICES(\"$S\", $a, $b);",
};

const TvmDialect tvm_cuda_dialect = {
    .name = "CUDA C",
    .device = &device,
    .intrinsics = intrinsics,
    .operations = operations,
    .element_type = tvm_c_element_type,
    .float32_suffix = "f",
    .preamble = preamble,
    .helper = "static __device__ __forceinline__ $T $N($P) {\n$B}\n\n",
    .stack_array = "__align__(16) $T $N[$a];",
    KERNELS_OF_C,
    .address = "&$a[$b]",
};
