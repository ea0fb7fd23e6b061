// Keeps results in memory until the process exits, in each way that a library may.
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string>

static std::string path;
static std::ofstream stream;

static void append(const char *word) { std::ofstream(path, std::ios::app) << word; }

// These run before the stream's and the path's destructors, having been added after them.
static void at_exit() { append("atexit "); }
static void on_exit_too(int, void *) { append("on_exit "); }
static const int added = std::atexit(at_exit) + on_exit(on_exit_too, nullptr);

extern "C" void note(const char *to) {
  path = to;
  stream.open(path, std::ios::app);
  stream << "destructor";
}
