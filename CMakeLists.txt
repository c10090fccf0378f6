cmake_minimum_required(VERSION 3.18...3.31)
project(cyclebench LANGUAGES C)

option(CYCLEBENCH_WERROR "Treat warnings as errors" OFF)
set(CYCLEBENCH_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(Threads REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS csrc/*.c)
python_add_library(_core MODULE WITH_SOABI ${sources})
set_target_properties(_core PROPERTIES C_STANDARD 11 C_VISIBILITY_PRESET hidden)
target_include_directories(_core PRIVATE csrc src/cyclebench src/cyclebench/include)
target_compile_definitions(_core PRIVATE _GNU_SOURCE=1)
target_compile_options(_core PRIVATE -Wall -Wextra -Wshadow)
target_link_libraries(_core PRIVATE Threads::Threads ${CMAKE_DL_LIBS} m)

add_executable(launcher src/cyclebench/launcher/launcher.c)
set_target_properties(launcher PROPERTIES C_STANDARD 11 OUTPUT_NAME cyclebench-launcher)
target_compile_definitions(launcher PRIVATE _GNU_SOURCE=1)
target_compile_options(launcher PRIVATE -Wall -Wextra -Wshadow)

if(CYCLEBENCH_WERROR)
  target_compile_options(_core PRIVATE -Werror)
  target_compile_options(launcher PRIVATE -Werror)
endif()
if(CYCLEBENCH_SANITIZE)
  target_compile_options(_core PRIVATE -fsanitize=${CYCLEBENCH_SANITIZE} -fno-sanitize-recover=all
                         -fno-omit-frame-pointer -O1 -g)
  target_link_options(_core PRIVATE -fsanitize=${CYCLEBENCH_SANITIZE})
endif()

install(TARGETS _core launcher DESTINATION cyclebench)
# --python compiles a core for an interpreter of another version.
install(DIRECTORY csrc DESTINATION cyclebench)
