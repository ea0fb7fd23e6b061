/* Calls the real HIP or, with -DNCCL, the real NCCL. Without a GPU, most calls return errors. */
#include <stddef.h>
#include <stdio.h>

#define SHOW(call) printf("%s = %d\n", #call, (int)(call))

#ifdef NCCL
typedef struct {
    char bytes[128];
} ncclUniqueId;
int ncclGetVersion(int *), ncclCommInitAll(void **, int, const int *), ncclGroupStart(void), ncclGroupEnd(void);
int ncclAllReduce(const void *, void *, size_t, int, int, void *, void *), ncclCommDestroy(void *);

int main(void) {
    void *comm = NULL;
    int version = 0;
    SHOW(ncclGetVersion(&version));
    SHOW(version);
    SHOW(ncclCommInitAll(&comm, 1, NULL));
    SHOW(ncclGroupStart());
    SHOW(ncclGroupEnd());
    SHOW(ncclAllReduce(NULL, NULL, 10, 7, 0, NULL, NULL));
    SHOW(ncclCommDestroy(NULL));
    return 0;
}
#else
typedef struct {
    unsigned x, y, z;
} dim3;
int hipRuntimeGetVersion(int *), hipGetDeviceCount(int *), hipMalloc(void **, size_t), hipDeviceSynchronize(void);
int hipLaunchKernel(const void *, dim3, dim3, void **, size_t, void *), hipMemcpyAsync_spt(void *, const void *, size_t, int, void *);
int hipGetProcAddress(const char *, void **, int, unsigned long, int *);

int main(void) {
    void *memory = NULL, *function = NULL;
    int number = -1;
    SHOW(hipRuntimeGetVersion(&number));
    SHOW(number);
    SHOW(hipGetDeviceCount(&number));
    SHOW(number);
    SHOW(hipMalloc(&memory, 64));
    SHOW(hipMemcpyAsync_spt(memory, &number, 4, 1, NULL));
    SHOW(hipLaunchKernel(NULL, (dim3){1, 1, 1}, (dim3){1, 1, 1}, NULL, 0, NULL));
    SHOW(hipDeviceSynchronize());
    SHOW(hipGetProcAddress("hipDeviceSynchronize", &function, 600, 0, NULL));
    SHOW(function != NULL);
    return 0;
}
#endif
