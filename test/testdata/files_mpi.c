/* Each rank writes 8,000 bytes of one file and reads 800: through MPI, or with -DHDF5 through that library.
 * With HDF5, each also writes a file of its own. With an argument, rank 1 comes late. */
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>
#ifdef HDF5
#include <hdf5.h>
#endif

static double values[1000];

#ifdef HDF5
static void write_part(const char *path, hid_t access, int part, int parts) {
    hsize_t count = 1000, all = count * parts, start = count * part;
    hid_t file = H5Fcreate(path, H5F_ACC_TRUNC, H5P_DEFAULT, access);
    hid_t whole = H5Screate_simple(1, &all, NULL), own = H5Screate_simple(1, &count, NULL);
    hid_t set = H5Dcreate2(file, "values", H5T_NATIVE_DOUBLE, whole, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    H5Sselect_hyperslab(whole, H5S_SELECT_SET, &start, NULL, &count, NULL);
    H5Dwrite(set, H5T_NATIVE_DOUBLE, own, whole, H5P_DEFAULT, values);
    H5Dclose(set);
    H5Fclose(file);
}

static void use_files(int rank) {
    char path[32];
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_fapl_mpio(access, MPI_COMM_WORLD, MPI_INFO_NULL);
    write_part("all.h5", access, rank, 2);
    snprintf(path, sizeof path, "own%d.h5", rank);
    write_part(path, H5P_DEFAULT, 0, 1);
}
#else
static void use_files(int rank) {
    MPI_File first, second;
    MPI_File_open(MPI_COMM_WORLD, "first.bin", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &first);
    MPI_File_open(MPI_COMM_WORLD, "./second.bin", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &second);
    MPI_File files[] = {first, second};
    for (volatile int i = 0; i < 2; i++)
        MPI_File_write_at_all(files[i], rank * sizeof values, values, i ? 1 : 1000, MPI_DOUBLE, MPI_STATUS_IGNORE);
    MPI_File_read_at(first, 0, values, 100, MPI_DOUBLE, MPI_STATUS_IGNORE);
    MPI_File_close(&first);
    MPI_File_close(&second);
}
#endif

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (argc > 1 && rank == 1)
        sleep(2);
    use_files(rank);
    return MPI_Finalize();
}
