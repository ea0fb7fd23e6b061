// Launches a kernel from two lines. Without a GPU the calls fail, and count all the same.
#include <hip/hip_runtime.h>

__global__ void fill(int *x) { *x = 1; }

// hipcc asks this before it goes on to a launch, and the real one refuses without a GPU.
extern "C" hipError_t __hipPushCallConfiguration(dim3, dim3, size_t, hipStream_t) { return hipSuccess; }
extern "C" hipError_t __hipPopCallConfiguration(dim3 *, dim3 *, size_t *, hipStream_t *stream) {
    *stream = nullptr;
    return hipSuccess;
}

int main() {
    int *x = nullptr;
    (void)hipMalloc(&x, sizeof *x); // line of allocation
    fill<<<1, 1>>>(x);              // line of first
    (void)hipDeviceSynchronize();
    fill<<<1, 1>>>(x); // line of second
    return 0;
}
