# The native CPU kernels: one source, and a library of it for each instruction set.
cmake_minimum_required(VERSION 3.21)
project(revsum_jax_native LANGUAGES CXX)

option(REVSUM_CHECKED "Build for CI: sanitizers, no warnings, and the widest tiles on any CPU" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

# None of these flags lets the compiler assume that there is no NaN.
add_compile_options(-fopenmp-simd -ffp-contract=fast -fno-trapping-math -fno-math-errno -Wall -Wextra)
if(REVSUM_CHECKED)
  add_compile_options(-O1 -g1 -Werror -Wno-psabi -fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()

find_package(Python REQUIRED COMPONENTS Interpreter)
execute_process(
  COMMAND "${Python_EXECUTABLE}" -c "import jaxlib; print(jaxlib.__path__[0])"
  OUTPUT_VARIABLE jaxlib OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)

# The libraries go in a folder named after their source, where `library.py` looks for them. So a
# checkout finds those of an installed copy, and never ones built from other code.
set(cpp "${PROJECT_SOURCE_DIR}/revsum_jax/kernels/cpu/cpp")
file(GLOB sources CONFIGURE_DEPENDS "${cpp}/*.cc" "${cpp}/*.h")
set_property(DIRECTORY PROPERTY CMAKE_CONFIGURE_DEPENDS ${sources})
foreach(source IN LISTS sources)
  file(SHA256 "${source}" digest)
  string(APPEND digests "${digest}")
endforeach()
string(SHA256 digest "${digests}")
string(SUBSTRING "${digest}" 0 16 digest)

set(plumbing "${cpp}/bindings.cc" "${cpp}/call.cc" "${cpp}/threads.cc")
list(REMOVE_ITEM sources ${plumbing})
add_library(plumbing OBJECT ${plumbing})
target_include_directories(plumbing SYSTEM PRIVATE "${jaxlib}/include")

# Libraries apart, since a linker would mix up the instruction sets' copies of inline functions.
function(add_instruction_set name)
  add_library(${name} MODULE ${sources} $<TARGET_OBJECTS:plumbing>)
  target_compile_options(${name} PRIVATE ${ARGN})
  set_target_properties(${name} PROPERTIES PREFIX "" SUFFIX ".so")
  install(TARGETS ${name} DESTINATION "revsum_jax_native/${digest}")
endfunction()

add_instruction_set(portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx2 -mavx2 -mfma -mtune=skylake)
  set(avx512 ${avx2} -mavx512f -mavx512vl -mavx512bw -mavx512dq -mprefer-vector-width=512)
  add_instruction_set(avx2 ${avx2})
  add_instruction_set(avx512 ${avx512})
  add_instruction_set(avx512_vnni ${avx512} -mavx512vnni)
  add_instruction_set(avx512_bf16 ${avx512} -mavx512vnni -mavx512bf16)
  add_instruction_set(amx ${avx512} -mavx512bf16 -mamx-tile -mamx-bf16 -DREVSUM_AMX)
endif()
if(REVSUM_CHECKED)
  add_instruction_set(avx512_shapes -DREVSUM_AVX512_SHAPES)
  add_instruction_set(amx_shapes -DREVSUM_AVX512_SHAPES -DREVSUM_AMX
    -include "${PROJECT_SOURCE_DIR}/tests/kernels/native/amx_stand_in.h")
endif()
