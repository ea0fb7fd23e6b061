/* What the files that time I/O share. They run in signal handlers and in children of vfork, and under other tools'
 * wrappers of the C library, so they make their system calls themselves. */
#ifndef RANKPROF_FILES_H
#define RANKPROF_FILES_H

#include "probe.h"

#include <fcntl.h>
#include <sys/syscall.h>

#pragma GCC visibility push(hidden)

/* Returns minus the error's number if it fails, and leaves errno alone. */
static inline long ask_kernel(long number, word first, word second, word third) {
    __asm__ volatile("syscall" : "+a"(number) : "D"(first), "S"(second), "d"(third) : "rcx", "r11", "memory");
    return number;
}

/* Files are numbered from 1. OTHER_FILES has all for which there was no room. */
enum { UNKNOWN_FILE = 0, OTHER_FILES = 0xfffe, NOT_A_FILE = 0xffff };

/* A longer path is cut, and counts under its folder. */
struct path {
    size_t length;
    char text[MAX_NAME_LENGTH + 1];
};

/* file_names.c */
enum use { MISSING, LOOKED_AT, WRITTEN };
uint64_t hash_of_path(const struct path *path);
/* Both may change the path. The second is for one that the first does not know. */
uint32_t known_file(struct path *path);
uint32_t number_file(struct path *path, enum use use);
uint32_t name_on_file(uint32_t name, uint32_t file);

/* file_descriptors.c */
bool knows_descriptors(void); /* the others need this */
bool is_own_process(void);
uint32_t remembered_file(int fd);
bool is_due_for_check(int fd);
uint32_t look_up_descriptor(int fd);
void forget_descriptor(int fd);
void forget_descriptors(void);
uint32_t look_up_path(int folder, const char *given, enum use use);

#pragma GCC visibility pop
#endif
