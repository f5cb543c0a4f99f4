# A project of its own, since libFuzzer needs Clang. `make fuzz` builds it.
cmake_minimum_required(VERSION 3.24)
project(tiga_fuzz LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

set(src ${CMAKE_CURRENT_SOURCE_DIR}/../../src)
include_directories(${src} ${src}/../include)
add_compile_options(-O1 -gline-tables-only -fsanitize=fuzzer-no-link,address,undefined
                    -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS -Wno-deprecated-declarations)
add_link_options(-fsanitize=fuzzer,address,undefined)

# The parsers and what they call, a translation unit for each folder. Without OpenMP, loops are serial.
function(add_folder folder)
  list(TRANSFORM ARGN REPLACE ".+" "${src}/${folder}/\\0.cpp")
  add_library(${folder} STATIC ${ARGN})
endfunction()
add_folder(cache disk_cache)
add_folder(io checksum dgl file format mapped_file stored_graph)
add_folder(graph adjacency degrees edge_items graph group index_array pages validate)
add_folder(support dtype error memory parallel resident)

foreach(target cache_entry dgl stored_graph)
  add_executable(${target} ${target}.cpp)
  target_link_libraries(${target} PRIVATE cache io graph support)
endforeach()
