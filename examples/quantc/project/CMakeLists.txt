cmake_minimum_required(VERSION 3.20)
project(quantc LANGUAGES C CXX)

find_package(MLIR REQUIRED CONFIG HINTS /usr/lib/llvm-22/lib/cmake/mlir)
list(APPEND CMAKE_MODULE_PATH ${MLIR_CMAKE_DIR} ${LLVM_CMAKE_DIR})
include(TableGen)
include(AddLLVM)
include(AddMLIR)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
include_directories(include ${PROJECT_BINARY_DIR}/include)
include_directories(SYSTEM ${MLIR_INCLUDE_DIRS} ${LLVM_INCLUDE_DIRS})
add_subdirectory(include/quantc)

find_program(CCACHE ccache)
if(CCACHE)
  # Without this sloppiness, ccache skips whatever uses a precompiled header.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_SLOPPINESS=pch_defines,time_macros ${CCACHE})
endif()

file(GLOB sources CONFIGURE_DEPENDS lib/*.cpp)
add_executable(quantc-opt tools/quantc-opt.cpp ${sources})
add_dependencies(quantc-opt QuantcIncGen)
target_precompile_headers(quantc-opt PRIVATE include/quantc/Precompiled.h)
# Assertions stay on. The prefix maps keep the checkout's path out of their messages,
# so that the same sources give the same binary anywhere. The last is for ccache,
# whose base_dir makes paths relative to the build folder.
target_compile_options(quantc-opt PRIVATE
  -O0 -UNDEBUG -Wall -fno-exceptions "SHELL:-Xclang -fno-pch-timestamp"
  -ffile-prefix-map=${PROJECT_SOURCE_DIR}/= -ffile-prefix-map=${PROJECT_BINARY_DIR}/=
  -ffile-prefix-map=../=)
target_link_options(quantc-opt PRIVATE -fuse-ld=lld)
target_link_libraries(quantc-opt PRIVATE MLIR LLVM)
