// Throws through a traced call, then calls again from deeper in the stack.
#include <stdexcept>

extern "C" int hipLaunchHostFunc(void *, void (*)(void *), void *);
extern "C" int hipDeviceSynchronize();

__attribute__((noinline)) static int deeper() {
    volatile char room[512] = {};
    return hipDeviceSynchronize() + room[0];
}

int main() {
    try {
        hipLaunchHostFunc(nullptr, [](void *) { throw std::runtime_error("out"); }, nullptr);
    } catch (const std::runtime_error &) {
        return deeper();
    }
    return 1;
}
