/* csrc/codegen/source/c_dialect.c: C99, with GNU C's vector extensions where it has them.
 *
 * A vector is a struct whose `lane` is either an array or a vector of the compiler's. Both take a
 * subscript, so a helper needs a second form only where the extension has an operator. */
#include "codegen/source/c_family.h"

static const char atomics[] = "#ifndef __GNUC__\n"
                              "#error \"atomic additions need the __atomic functions of GNU C\"\n"
                              "#endif\n\n";

static const char narrowing[] =
    "TVM_INLINE float narrow(double x) {\n"
    "#if defined(__GNUC__) && !defined(__clang__)\n"
    "    volatile /* or GCC 12 may pair up two of (double)(float)x, and then round neither */\n"
    "#endif\n"
    "    float rounded = (float)x;\n"
    "    return rounded;\n"
    "}\n\n";

/* No pointer is formed for a lane that is off, since it may lie anywhere. */
static const TvmSpelling operations[TVM_OP_COUNT] = {
    LOGIC_OF_C,
    [TVM_OP_BLEND] = {"blend", .element = "$a ? $b : $c",
                      .whole = "($T)(($a & ($M)$b) | (~$a & ($M)$c))"},
    [TVM_OP_CONVERT] = {"convert", "($T)$a", "__builtin_convertvector($a, $T)",
                        LEVELS(UNARY, UNARY, UNARY)},
    [TVM_OP_NARROW] = {"convert", "narrow($a)", "__builtin_convertvector($a, $T)",
                       .needs = narrowing},
    [TVM_OP_REINTERPRET] = {"reinterpret", .whole = "($T)$a", .body = "memcpy(&r, &a, sizeof r);"},
    [TVM_OP_SPLAT] = {"splat", .element = "$a",
                      .whole = "$a - $r"}, /* adding 0 would lose the sign of -0 */
    [TVM_OP_RAMP] = {"ramp", .element = "($T)(($U)$a + ($U)$i * ($U)$b)"},
    [TVM_OP_MULTIPLY_ADD] = {"multiply_add", SAME("$a * $b + $c"), LEVELS(SUM, UNARY, UNARY)},
    [TVM_OP_LOAD] = {"load", "$a[$b]", "*(const $T *)($a + $b)", UNPADDED,
                     .body = "memcpy(&r, a + b, $L * sizeof *a);", LEVELS(ATOM, ANY, ANY)},
    [TVM_OP_LOAD_MASKED] = {"load_masked", .element = "$c ? $a[$b + $i] : 0"},
    [TVM_OP_LOAD_STRIDED] = {"load_strided", .element = "$a[$b + $i * $c]"},
    [TVM_OP_LOAD_STRIDED_MASKED] = {"load_strided_masked", .element = "$d ? $a[$b + $i * $c] : 0"},
    [TVM_OP_GATHER] = {"gather", .element = "$a[$b]"},
    [TVM_OP_GATHER_MASKED] = {"gather_masked", .element = "$c ? $a[$b] : 0"},
    [TVM_OP_STORE] = {"store", "$a[$b] = $c;", "*($T *)($a + $b) = $c;", UNPADDED,
                      .body = "memcpy(a + b, &c, $L * sizeof *a);", LEVELS(ANY, ANY, ANY)},
    [TVM_OP_STORE_MASKED] = {"store_masked", .element = "if ($d) $a[$b + $i] = $c;"},
    [TVM_OP_STORE_STRIDED] = {"store_strided", .element = "$a[$b + $i * $c] = $d;"},
    [TVM_OP_STORE_STRIDED_MASKED] = {"store_strided_masked",
                                     .element = "if ($e) $a[$b + $i * $c] = $d;"},
    [TVM_OP_SCATTER] = {"scatter", .element = "$a[$b] = $c;"},
    [TVM_OP_SCATTER_MASKED] = {"scatter_masked", .element = "if ($d) $a[$b] = $c;"},
    [TVM_OP_ATOMIC_ADD_INTEGER] = {"atomic_add", .needs = atomics,
                                   .body = "__atomic_fetch_add(a + b, c, __ATOMIC_RELAXED);"},
    [TVM_OP_ATOMIC_ADD_FLOAT] =
        {"atomic_add", .needs = atomics,
         .body =
             "$T seen, sum;\n"
             "    __atomic_load(a + b, &seen, __ATOMIC_RELAXED);\n"
             "    do sum = seen + c;\n"
             "    while (!__atomic_compare_exchange(a + b, &seen, &sum, true, __ATOMIC_RELAXED,\n"
             "                                      __ATOMIC_RELAXED));"},
};

/* The context mirrors runtime/kernel.h. */
static const char preamble[] =
    "/* Kernels made by tvm. Define TVM_GNU_C as 0 to do without the vector extensions. */\n"
    "#ifdef __FAST_MATH__\n"
    "#error \"these kernels depend on exact rounding; compile them without -ffast-math\"\n"
    "#elif defined(__clang__)\n"
    "#pragma STDC FP_CONTRACT OFF\n"
    "#elif defined(__GNUC__) && !defined(__STRICT_ANSI__)\n"
    "#pragma GCC optimize(\"fp-contract=off\")\n"
    "#endif\n\n"
    "#include <math.h>\n"
    "#include <stdbool.h>\n"
    "#include <stdint.h>\n"
    "#include <string.h>\n\n"
    "#ifndef TVM_GNU_C\n"
    "#if defined(__clang__) || (defined(__GNUC__) && __GNUC__ >= 9)\n"
    "#define TVM_GNU_C 1\n"
    "#else\n"
    "#define TVM_GNU_C 0\n"
    "#endif\n"
    "#endif\n\n"
    "#if TVM_GNU_C\n"
    "#define TVM_INLINE static inline __attribute__((always_inline, unused))\n"
    "#define TVM_APART __attribute__((noinline, unused))\n"
    "#define TVM_ALIGNED __attribute__((aligned(64)))\n"
    "#define TVM_LANES(type, count) __attribute__((vector_size(count * sizeof(type)), \\\n"
    "                                              aligned(sizeof(type))))\n"
    "#define TVM_PREFETCH(address, locality) __builtin_prefetch(address, 0, locality)\n"
    "#else\n"
    "#define TVM_INLINE static inline\n"
    "#define TVM_APART\n"
    "#define TVM_ALIGNED\n"
    "#define TVM_LANES(type, count) [count]\n"
    "#define TVM_PREFETCH(address, locality) (void)(address)\n"
    "#endif\n\n"
    "/* The scratch holds one type after another, so no access may move past a new use of it. */\n"
    "#ifdef __GNUC__\n"
    "#define TVM_REUSE_SCRATCH __asm__ volatile(\"\" ::: \"memory\")\n"
    "#else\n"
    "#define TVM_REUSE_SCRATCH (void)0\n"
    "#endif\n\n"
    "#define TVM_QUOTE(text) #text\n"
    "#define TVM_PREFIXED(prefix, name) __asm__(TVM_QUOTE(prefix) name)\n"
    "#define TVM_SYMBOL(name) TVM_PREFIXED(__USER_LABEL_PREFIX__, name)\n\n"
    "/* A kernel may compare what it likes. Its guards keep it from what it has not written, and\n"
    " * within its buffers, in ways that a compiler cannot always follow. */\n"
    "#if defined(__clang__)\n"
    "#pragma clang diagnostic ignored \"-Wtautological-compare\"\n"
    "#pragma clang diagnostic ignored \"-Warray-bounds\"\n"
    "#elif defined(__GNUC__)\n"
    "#pragma GCC diagnostic ignored \"-Wtautological-compare\"\n"
    "#pragma GCC diagnostic ignored \"-Wtype-limits\"\n"
    "#pragma GCC diagnostic ignored \"-Warray-bounds\"\n"
    "#pragma GCC diagnostic ignored \"-Wmaybe-uninitialized\"\n"
    "#endif\n\n"
    "enum { TVM_BAD_INDEX = $a, TVM_CALL_FAILED = $b, TVM_ASSERT_FAILED = $c, "
    "TVM_ASSERT_BAD_INDEX = $d };\n\n"
    "typedef struct TvmContext TvmContext;\n"
    "typedef struct { int32_t type, zero; int64_t word; } TvmPacked;\n\n"
    "/* Runs tasks [begin, end), and gives 0 or a failure. A float scalar is a double's bits. */\n"
    "typedef int32_t TvmEntry(TvmContext *context, void *const *buffers, const int64_t *scalars,\n"
    "                         int64_t begin, int64_t end);\n\n"
    "struct TvmContext {\n"
    "    char *scratch;\n"
    "    int32_t (*parallel)(TvmContext *context, TvmEntry *body, void *const *buffers,\n"
    "                        const int64_t *scalars, int64_t tasks);\n"
    "    int64_t bad_index, bad_extent;\n"
    "    const char *bad_label;\n"
    "    int32_t (*call)(const char *name, TvmPacked *args, int32_t count, TvmPacked *result);\n"
    "};\n\n";

const TvmDialect tvm_c_dialect = {
    .name = "C",
    .plain = tvm_c_plain,
    .wrapping = tvm_c_wrapping,
    .intrinsics = tvm_c_intrinsics,
    .operations = operations,
    .element_type = tvm_c_element_type,
    .float32_suffix = "f",
    .widest_whole = 64,

    .preamble = preamble,
    .vector_type = "typedef $T $N_lanes TVM_LANES($T, $P);\n"
                   "typedef struct { $N_lanes lane; } $N;\n\n",
    .wide_vector_type = "typedef struct { $T lane[$L]; } $N;\n\n",
    .whole_type = "$a_lanes",
    .whole = "$a.lane",
    .lane = "$a.lane[$i]",
    .pointer = "$T *",
    .const_pointer = "const $T *",
    .unique_pointer = "$T *restrict ",

    .helper = "TVM_INLINE $T $N($P) {\n$B}\n\n",
    .with_result = "    $T r = {0};\n$B    return r;\n",
    .each_lane = "for (int i = 0; i < $L; i++) $B",
    .either = "#if $c\n$a#else\n$b#endif\n",
    .has_whole = "TVM_GNU_C",

    .function = "static int32_t $N_body(TvmContext *context, int64_t begin, int64_t end$P) {\n"
                "    (void)context, (void)begin, (void)end;\n"
                "$B"
                "    return 0;\n"
                "}\n\n"
                "$Sint32_t $N(TvmContext *context, void *const *buffers,\n"
                "        const int64_t *scalars, int64_t begin, int64_t end) {\n"
                "    (void)buffers, (void)scalars;\n"
                "    return $N_body(context, begin, end$A);\n"
                "}\n\n",
    .internal = "static ",
    .external = "",
    .stack_array = "$T $N[$a] TVM_ALIGNED;",
    .scratch_array = "TVM_REUSE_SCRATCH; $T *const $N = (void *)(context->scratch + ($a));",
    .declaration = "const $T $N = $a;",
    STATEMENTS_OF_C,
    .unused = "(void)$a;",
    .parallel = "context->parallel(context, $N, (void *[]){$a0}, (int64_t[]){$b0}, $c)",
    .report_label = "context->bad_label = $a;",
    .report_culprits = "context->bad_index = $a, context->bad_extent = $b;",
    .address = "(void *)((uintptr_t)$a + (uintptr_t)($b) * sizeof *$a)",
    .prefetch = "TVM_PREFETCH($a, $b);",

    .extern_function = "extern $T $N($P) TVM_SYMBOL($a);\n\n",
    .packed_value = "{$a, 0, $b}",
    .address_as_word = "(intptr_t)$a",
    .packed_values = "TvmPacked $N[] = {$A};",
    .packed_call = "context->call($a, $N, $b, &$N[$b])",
    .packed_result = "$N[$b].word",
};
