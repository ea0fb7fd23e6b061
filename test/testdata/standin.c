/* A stand-in for AMD's libraries, for what the real HIP cannot do without a GPU: succeed, and call back. */
#include <stddef.h>
#include <stdint.h>

#ifndef ANSWER
#define ANSWER 0
#endif

typedef struct {
    uint32_t x, y, z;
} dim3;

static int depth;
static uint64_t ranges;

int hipDeviceSynchronize(void) { return ANSWER; }
int hipMemcpy(void *to, const void *from, size_t size, int kind) { return to == from || !size || kind != 4; }
int hipMemcpy2D(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width, size_t height, int kind) {
    return to == from || to_pitch != from_pitch || !width || !height || kind != 4;
}
int hipLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments, size_t shared, void *stream) {
    return !(kernel == (void *)1 && grid.z == 4 && block.x == 5 && block.z == 7 && !arguments && shared == 8 && stream == (void *)9);
}
int hipLaunchHostFunc(void *stream, void (*function)(void *), void *data) {
    function(data);
    return stream != NULL;
}

typedef struct {
    char bytes[128];
} ncclUniqueId;

int ncclCommInitRank(void **comm, int size, ncclUniqueId id, int rank) {
    *comm = &ranges;
    return !(size == 8 && id.bytes[0] == 1 && id.bytes[127] == 2 && rank == 3);
}
int ncclAllReduce(const void *in, void *out, size_t count, int type, int op, void *comm, void *stream) {
    return in == out || !count || type != 9 || op || comm != &ranges || stream != (void *)9;
}

static void (*listener)(void *);
void listen_to_markers(void (*function)(void *)) { listener = function; }
void roctxMarkA(const char *name) { listener((void *)name); }
int roctxRangePushA(const char *name) { return name ? depth++ : -1; }
int roctxRangePop(void) { return --depth; }
uint64_t roctxRangeStartA(const char *name) { return name ? ++ranges << 32 : 0; }
void roctxRangeStop(uint64_t range) { (void)range; }
