# Builds libtvm_java.so with the Android NDK, whose sysroot has jni.h. An app's own native code may
# add_subdirectory this folder instead, and link tvm_runtime. docs/java.md has the Gradle lines.
#
#   TVM_DLPACK_HEADER   dlpack.h, 0.6 or later; by default the one on the machine that builds
cmake_minimum_required(VERSION 3.18)
project(tvm_java C)

if(NOT CMAKE_SIZEOF_VOID_P EQUAL 8)
  message(FATAL_ERROR "tvm loads exports only on arm64-v8a and x86_64: set abiFilters")
endif()

# Copied, because the headers beside it are not the target's.
find_file(TVM_DLPACK_HEADER dlpack/dlpack.h PATHS /usr/local/include /usr/include
  NO_CMAKE_FIND_ROOT_PATH REQUIRED)
configure_file("${TVM_DLPACK_HEADER}" include/dlpack/dlpack.h COPYONLY)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# Optimised in an app's debug builds too.
add_compile_options(-O2 -Wall -Wextra -ffunction-sections)

get_filename_component(checkout ../.. ABSOLUTE)
file(GLOB_RECURSE runtime_sources CONFIGURE_DEPENDS "${checkout}/csrc/runtime/*.c")
add_library(tvm_runtime STATIC ${runtime_sources} ../runtime/binding.c)
target_compile_definitions(tvm_runtime PRIVATE _GNU_SOURCE TVM_RUNTIME_ALONE)
target_include_directories(tvm_runtime PRIVATE "${checkout}/csrc"
  PUBLIC "${checkout}/csrc/include" "${CMAKE_CURRENT_BINARY_DIR}/include")
target_link_libraries(tvm_runtime PUBLIC m dl)

# Android 15 may have pages of 16 KB, for which NDKs before r28 do not align by themselves.
add_library(tvm_java SHARED jni/host.c jni/calls.c)
target_link_libraries(tvm_java PRIVATE tvm_runtime)
target_link_options(tvm_java PRIVATE
  LINKER:--exclude-libs,ALL,--gc-sections LINKER:-z,nodelete,-z,defs,-z,max-page-size=16384)
