# Reads the variables that Horovod's build reads, and fails where that does.
cmake_minimum_required(VERSION 3.13)
project(horovod CXX)

set(sources mpi_ops.cc)
if("$ENV{HOROVOD_GPU}" STREQUAL ROCM AND "$ENV{HOROVOD_GPU_OPERATIONS}" STREQUAL NCCL)
    list(APPEND CMAKE_MODULE_PATH "$ENV{HOROVOD_ROCM_HOME}/hip/cmake")
    find_package(HIP QUIET MODULE)
    # Before 0.26.0 the wrong files are hipified, so this one is never made.
    if(RELEASE VERSION_GREATER_EQUAL 0.26.0)
        file(WRITE "${PROJECT_SOURCE_DIR}/ready_event_hip.cc" "extern \"C\" int horovod_rocm_built() { return 1; }\n")
    endif()
    hip_add_library(rocm_kernels STATIC mpi_ops.cc)
    list(APPEND sources "${PROJECT_SOURCE_DIR}/ready_event_hip.cc")
endif()
add_library(mpi_lib SHARED ${sources})
