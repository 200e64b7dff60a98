/* csrc/device/contrib/cudnn_api.h: the part of cuDNN that we call. Its enumerations are ints, and
 * its handles and descriptors pointers. */
#ifndef TVM_DEVICE_CONTRIB_CUDNN_API_H
#define TVM_DEVICE_CONTRIB_CUDNN_API_H

#include <stddef.h>

enum {
    CUDNN_DATA_FLOAT = 0,
    CUDNN_DATA_DOUBLE = 1,
    CUDNN_DATA_HALF = 2,
    CUDNN_DATA_BFLOAT16 = 9,
    CUDNN_TENSOR_NHWC = 1,
    CUDNN_CROSS_CORRELATION = 1,
    CUDNN_TENSOR_OP_MATH = 1,
    CUDNN_FMA_MATH = 3,
    CUDNN_CONVOLUTION_FWD_ALGO_COUNT = 8,
};

typedef struct cudnnConvolutionFwdAlgoPerf_t {
    int algo, status;
    float time;
    size_t memory;
    int determinism, mathType, reserved[3];
} cudnnConvolutionFwdAlgoPerf_t;

int cudnnCreate(void **handle);
int cudnnSetStream(void *handle, void *stream);
int cudnnCreateTensorDescriptor(void **tensor);
int cudnnCreateFilterDescriptor(void **filter);
int cudnnCreateConvolutionDescriptor(void **convolution);
int cudnnSetTensor4dDescriptor(void *tensor, int format, int type, int n, int c, int h, int w);
int cudnnSetFilter4dDescriptor(void *filter, int type, int format, int k, int c, int h, int w);
int cudnnSetConvolution2dDescriptor(void *convolution, int pad_h, int pad_w, int stride_h,
                                    int stride_w, int dilation_h, int dilation_w, int mode,
                                    int compute_type);
int cudnnSetConvolutionGroupCount(void *convolution, int groups);
int cudnnSetConvolutionMathType(void *convolution, int math_type);
int cudnnGetConvolutionForwardAlgorithm_v7(void *handle, void *x, void *filter, void *convolution,
                                           void *y, int wanted, int *found,
                                           cudnnConvolutionFwdAlgoPerf_t *results);
int cudnnGetConvolutionForwardWorkspaceSize(void *handle, void *x, void *filter, void *convolution,
                                            void *y, int algorithm, size_t *bytes);
int cudnnConvolutionForward(void *handle, const void *alpha, void *x, const void *x_elements,
                            void *filter, const void *weights, void *convolution, int algorithm,
                            void *workspace, size_t bytes, const void *beta, void *y,
                            void *y_elements);

#endif
