// Stands in for rocprof-sys-run and omnitrace-run: opens the tool's library by name, as they do, and becomes the program.
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int main(int count, char **arguments) {
  void *library = dlopen(TOOL_LIBRARY, RTLD_NOW);
  if (!library) {
    fprintf(stderr, "%s\n", dlerror());
    return 1;
  }
  const char *(*runtime)(void) = (const char *(*)(void))dlsym(library, "tool_runtime");
  printf("%s on ROCm %s\n", TOOL_LIBRARY, runtime());
  fflush(stdout);
  if (count < 3 || strcmp(arguments[1], "--") != 0) return 0;
  execvp(arguments[2], arguments + 2);
  return 127;
}
