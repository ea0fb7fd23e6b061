/* Two versions of one function, and with -DUSER a program that asks for the older. */
#ifdef USER
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

int old_synchronize(void);
__asm__(".symver old_synchronize, hipDeviceSynchronize@hip_4.2");

int main(void) {
    int (*old)(void) = (int (*)(void))dlvsym(RTLD_DEFAULT, "hipDeviceSynchronize", "hip_4.2");
    int (*latest)(void) = (int (*)(void))dlsym(RTLD_DEFAULT, "hipDeviceSynchronize");
    printf("%d %d %d\n", old_synchronize(), old(), latest());
    return 0;
}
#else
int older(void) { return 4; }
int newer(void) { return 6; }
__asm__(".symver older, hipDeviceSynchronize@hip_4.2\n.symver newer, hipDeviceSynchronize@@hip_6.0");
#endif
