/* Lets HDF5 call MPI. */
#include <hdf5.h>

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_fapl_mpio(access, MPI_COMM_WORLD, MPI_INFO_NULL);
    hid_t file = H5Fcreate("out.h5", H5F_ACC_TRUNC, H5P_DEFAULT, access); /* line of create */
    H5Fclose(file);                                                       /* line of close */
    H5Pclose(access);
    MPI_Finalize();
    return 0;
}
