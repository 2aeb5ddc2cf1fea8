#include "analysis/ledger/kernel_traits.h"

#include "model/op_name.h"

#define HAS(name, ...) span_contains_any(name, (const char *const[]){__VA_ARGS__, NULL})

static bool is_full_precision(span name)
{
    /* rocBLAS names its types after the layout: S for single precision, D for double. */
    if (span_starts_with(name, "Cijk_")) {
        return HAS(name, "_SB_", "_S_B_", "_DB_", "_D_B_");
    }
    return HAS(name, "sgemm", "dgemm", "_simt_", "_ffma", "_scudnn_", "f32f32_f32f32_f32",
               "f64f64_f64f64", "fmha_cutlassF_f32", "fmha_cutlassB_f32", "dgrad_engine<float",
               "wgrad_alg0_engine<float") &&
           !HAS(name, "tf32", "fp16", "__half", "bfloat16", "_hgemm");
}

static unsigned traits_of_matrix_kernel(span name)
{
    bool has_units = HAS(name, "h884", "s884", "h1688", "s1688", "16816", "i8816", "hmma", "wmma",
                         "gmma", "tensorop", "nvjet", "tf32") ||
                     (HAS(name, "xmma_") && !is_full_precision(name));
    if (!has_units) {
        return is_full_precision(name)      ? KERNEL_MATRIX | KERNEL_FULL_PRECISION
               : HAS(name, "gemm", "Cijk_") ? KERNEL_MATRIX
                                            : 0;
    }
    bool is_misaligned = HAS(name, "_align1>", "_align2>", "_align1_", "_align2_") ||
                         span_ends_with(name, "_align1") || span_ends_with(name, "_align2");
    bool is_tf32 = HAS(name, "tf32") || (HAS(name, "s1688gemm") && !HAS(name, "f16"));
    return KERNEL_MATRIX | KERNEL_MATRIX_UNITS | (is_misaligned ? KERNEL_MISALIGNED : 0) |
           (is_tf32 ? KERNEL_TF32 : 0);
}

unsigned kernel_traits_of(span name)
{
    if (HAS(name, "HtoD", "DtoH", "H2D", "D2H", "HostToDevice", "DeviceToHost") ||
        op_name_copies_host_memory(name)) {
        return KERNEL_CROSSES_THE_BUS;
    }
    if (HAS(name, "nchwToNhwc", "nhwcToNchw", "batched_transpose_")) {
        return KERNEL_CHANGES_LAYOUT;
    }
    if (HAS(name, "batch_norm_", "bn_fw_tr_1C11", "bn_bw_1C11")) {
        return HAS(name, "channels_last", "nhwc", "NHWC") ? 0 : KERNEL_CHANNELS_FIRST_NORM;
    }
    if (HAS(name, "softmax", "SoftMax", "Softmax") && !HAS(name, "flash", "fmha")) {
        return KERNEL_SOFTMAX;
    }
    return HAS(name, "elementwise_kernel") ? KERNEL_ELEMENTWISE : traits_of_matrix_kernel(name);
}

bool device_has_matrix_units(span model)
{
    return !HAS(model, "Tesla K", "Tesla M", "Tesla P", "Quadro P", "GTX");
}
