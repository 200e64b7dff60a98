/* csrc/codegen/llvm/nvptx.c: take a GPU's kernels through LLVM to PTX, which CUDA's driver
 * compiles. Nothing of the toolkit is needed, not even libdevice. */
#include "codegen/llvm/address.h"
#include "codegen/llvm/gpu.h"
#include "ir/visit.h"

#include <string.h>

enum { MMA_A_REGISTERS = 4, MMA_B_REGISTERS = 2, MMA_SUMS = 4 };

/* ---- Kernels ---- */

static void annotate(TvmEmitter *emitter, const char *key, int64_t value) {
    LLVMContextRef context = emitter->context;
    LLVMMetadataRef items[] = {LLVMValueAsMetadata(emitter->frame.function),
                               LLVMMDStringInContext2(context, key, strlen(key)),
                               LLVMValueAsMetadata(tvm_llvm_int32(emitter, value))};
    LLVMAddNamedMetadataOperand(
        emitter->module, "nvvm.annotations",
        LLVMMetadataAsValue(context, LLVMMDNodeInContext2(context, items, 3)));
}

/* Left to itself, ptxas spills a little of a tile to fit one more block on a multiprocessor. Told
 * how many are enough, it does not. Operands and addresses take about as much as the tile, and
 * twice that where open sizes make the indices wide. */
static void reserve_registers(TvmEmitter *emitter, const TvmGpuKernel *kernel) {
    enum { REGISTER_FILE_BYTES = 256 << 10, SMALLEST_TILE_BYTES = 64 };
    const TvmVector *allocations = tvm_collect(kernel->func->body, TVM_NODE_Allocate);
    int64_t tile = 0,
            threads = (int64_t)kernel->threads[0] * kernel->threads[1] * kernel->threads[2];
    for (int64_t i = 0; i < allocations->count; i++) {
        int64_t bytes = tvm_gpu_bytes(TVM_CAST(Allocate, allocations->items[i])->buffer);
        if (bytes > tile) tile = bytes;
    }
    if (tile < SMALLEST_TILE_BYTES) return;
    int64_t block_bytes = (kernel->inputs.scalars->count > 0 ? 3 : 2) * tile * threads;
    annotate(emitter, "minctasm", 2 * block_bytes <= REGISTER_FILE_BYTES ? 2 : 1);
}

static void describe(TvmEmitter *emitter, const TvmGpuKernel *kernel) {
    annotate(emitter, "kernel", 1);
    for (int axis = 0; axis < 3; axis++)
        annotate(emitter, tvm_format("maxntid%c", "xyz"[axis]), kernel->threads[axis]);
    reserve_registers(emitter, kernel);
}

static LLVMValueRef launch_memory(TvmEmitter *emitter, const TvmGpuKernel *kernel) {
    if (kernel->shared_bytes <= TVM_STATIC_SHARED_BYTES) return NULL;
    return tvm_gpu_shared_array(emitter, "dynamic_shared", 0);
}

static void barrier(TvmEmitter *emitter) {
    tvm_gpu_call(emitter, "llvm.nvvm.barrier0", (LLVMValueRef[]){NULL});
}

static LLVMValueRef shuffle(TvmEmitter *emitter, LLVMValueRef word, LLVMValueRef lane) {
    LLVMValueRef all_lanes = tvm_llvm_int32(emitter, -1);
    LLVMValueRef last_lane = tvm_llvm_int32(emitter, TVM_WARP_LANES - 1);
    return tvm_gpu_call(emitter, "llvm.nvvm.shfl.sync.idx.i32",
                        TVM_VALUES(all_lanes, word, lane, last_lane));
}

/* ---- Tensor cores ---- */

static const TvmLoadNode *element_of(const TvmNode *address) {
    return TVM_CAST(Load, TVM_CAST(Address, address)->element);
}

static LLVMValueRef address_of(TvmEmitter *emitter, const TvmNode *address) {
    return tvm_element_address(emitter, element_of(address)->buffer, element_of(address)->indices);
}

static void load_registers(TvmEmitter *emitter, LLVMTypeRef type, LLVMValueRef first, int count,
                           LLVMValueRef *registers) {
    for (int i = 0; i < count; i++)
        registers[i] =
            LLVMBuildLoad2(emitter->builder, type, tvm_gpu_nth(emitter, type, first, i), "");
}

/* LLVM does not know that a whole warp must make this call at one place, and without the attribute
 * may copy it into both sides of a branch that the threads take differently. */
static void store_warp_result(TvmEmitter *emitter, LLVMValueRef registers, LLVMValueRef first) {
    tvm_llvm_add_attribute(emitter, LLVMGetCalledValue(registers), LLVMAttributeFunctionIndex,
                           "convergent");
    for (unsigned i = 0; i < LLVMCountStructElementTypes(LLVMTypeOf(registers)); i++) {
        LLVMValueRef value = LLVMBuildExtractValue(emitter->builder, registers, i, "");
        LLVMBuildStore(emitter->builder, value, tvm_gpu_nth(emitter, LLVMTypeOf(value), first, i));
    }
}

static void emit_mma(TvmEmitter *emitter, const TvmMmaNode *mma) {
    enum { PAIRS = MMA_A_REGISTERS + MMA_B_REGISTERS };
    bool is_bfloat = element_of(mma->a)->buffer->dtype.code == kDLBfloat;
    LLVMTypeRef word = tvm_llvm_type(emitter, TVM_INT32);
    LLVMValueRef args[PAIRS + MMA_SUMS + 1] = {NULL}, sums = address_of(emitter, mma->c);
    load_registers(emitter, word, address_of(emitter, mma->a), MMA_A_REGISTERS, args);
    load_registers(emitter, word, address_of(emitter, mma->b), MMA_B_REGISTERS,
                   args + MMA_A_REGISTERS);
    load_registers(emitter, tvm_llvm_type(emitter, TVM_FLOAT32), sums, MMA_SUMS, args + PAIRS);
    LLVMTypeRef halves = LLVMVectorType(LLVMHalfTypeInContext(emitter->context), 2);
    for (int i = 0; !is_bfloat && i < PAIRS; i++)
        args[i] = LLVMBuildBitCast(emitter->builder, args[i], halves, "");
    const char *name = is_bfloat ? "llvm.nvvm.mma.m16n8k16.row.col.bf16"
                                 : "llvm.nvvm.mma.m16n8k16.row.col.f32.f32";
    store_warp_result(emitter, tvm_gpu_call(emitter, name, args), sums);
}

static void emit_load_matrices(TvmEmitter *emitter, const TvmLoadMatricesNode *load) {
    const char *name = load->is_transposed ? "llvm.nvvm.ldmatrix.sync.aligned.m8n8.x4.trans.b16"
                                           : "llvm.nvvm.ldmatrix.sync.aligned.m8n8.x4.b16";
    LLVMValueRef registers =
        tvm_llvm_operation(emitter, name, TVM_VALUES(address_of(emitter, load->row)));
    store_warp_result(emitter, registers, address_of(emitter, load->to));
}

static void use_tensor_cores(TvmEmitter *emitter, const TvmStmt *statement) {
    if (TVM_IS(Mma, statement))
        emit_mma(emitter, TVM_CAST(Mma, statement));
    else
        emit_load_matrices(emitter, TVM_CAST(LoadMatrices, statement));
}

/* ---- Modules ---- */

static const TvmGpuIsa nvptx = {.convention = LLVMPTXKernelCallConv,
                                .block_index = "llvm.nvvm.read.ptx.sreg.ctaid.",
                                .thread_index = "llvm.nvvm.read.ptx.sreg.tid.",
                                .describe = describe,
                                .launch_memory = launch_memory,
                                .barrier = barrier,
                                .shuffle = shuffle,
                                .use_tensor_cores = use_tensor_cores};

/* LLVM chooses the oldest PTX that has the architecture, but shuffles and ldmatrix need 6.5. */
static TvmMachine machine_of(const TvmGpuNode *gpu) {
    const char *arch = gpu->arch->data;
    return (TvmMachine){"nvptx64-nvidia-cuda", arch, strcmp(arch, "sm_80") < 0 ? "+ptx65" : ""};
}

const char *tvm_nvptx_text(const TvmVector *kernels, const TvmTargetNode *target, bool is_ptx) {
    TvmMachine machine = machine_of(TVM_CAST(Gpu, target->gpu));
    TvmCompilation *compilation =
        tvm_gpu_emit(&nvptx, tvm_llvm_gpu_machine(machine, "NVPTX"), kernels, target);
    tvm_llvm_optimize(compilation);
    if (!is_ptx) return tvm_llvm_text(LLVMPrintModuleToString(compilation->module));
    return tvm_llvm_finish(compilation, LLVMAssemblyFile)->data;
}
