/* Counts MPI's calls on a file under the path that the file was opened by. */
#include "files.h"

/* ROMIO takes a file system's name before the path, as in lustre:/scratch/out. */
static const char *without_file_system(const char *path) {
    static const char names[][12] = {"ufs:", "nfs:", "lustre:", "gpfs:", "daos:", "panfs:", "pvfs2:", "xfs:", "ime:", "quobyte:"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        if (strncmp(path, names[i], strlen(names[i])) == 0)
            return path + strlen(names[i]);
    }
    return path;
}

/* Files are pointers in every MPI. */
static word mpi_file_of(const struct visit *visit) {
    if (HAS(visit, window))
        return ARGUMENT(visit, window);
    return HAS(visit, handle) && ARGUMENT(visit, handle) ? *(const word *)ARGUMENT(visit, handle) : 0;
}

__attribute__((noinline)) void before_mpi_file(struct visit *visit) {
    const struct known *known = find_handle(MPI_FILE_PATH, mpi_file_of(visit));
    if (known)
        visit->event.name = name_on_file((uint32_t)visit->event.name, known->index);
    if (known && !HAS(visit, window))
        forget_handle(MPI_FILE_PATH, mpi_file_of(visit));
}

/* The path is read only once the library has accepted it. */
__attribute__((noinline)) void after_mpi_file(struct visit *visit) {
    if (!HAS(visit, path))
        return;
    uint32_t file = look_up_path(AT_FDCWD, without_file_system((const char *)ARGUMENT(visit, path)), WRITTEN);
    visit->event.name = name_on_file((uint32_t)visit->event.name, file);
    if (HAS(visit, created))
        keep_handle(MPI_FILE_PATH, *(const word *)ARGUMENT(visit, created), &(struct known){.index = file});
}
