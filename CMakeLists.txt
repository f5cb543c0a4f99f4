cmake_minimum_required(VERSION 3.24)
file(STRINGS pyproject.toml version REGEX "^version = ")
string(REGEX MATCH "[0-9]+(\\.[0-9]+)*" version "${version}")
project(tiga VERSION ${version} LANGUAGES CXX)

# pip builds the Python extension alone, and plain CMake the C++ library alone.
option(TIGA_TESTS "Build the C++ tests, and by default the Python extension too" OFF)
option(TIGA_SANITIZE "Build with the address and undefined-behaviour sanitizers" OFF)
if(SKBUILD OR TIGA_TESTS)
  set(with_python ON)
elseif(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
option(TIGA_PYTHON "Build the Python extension" ${with_python})

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

find_package(OpenMP REQUIRED COMPONENTS CXX)

if(TIGA_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all
                      -fno-omit-frame-pointer -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=address,undefined)
endif()

# With CMAKE_UNITY_BUILD a folder of `target` is one translation unit, which reads the headers once
# and so builds in under half the time. Names local to a file must be unique in its folder.
function(group_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS src/*.cpp)
list(FILTER core_sources EXCLUDE REGEX "/src/api/[^/]*$")
foreach(name prelude graph sums rows tree search implicit)
  file(READ src/cuda/sources/${name}.cu ${name})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS src/cuda/sources/${name}.cu)
endforeach()
file(READ src/graph/rule.h rule)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS src/graph/rule.h)
configure_file(src/cuda/sources.cpp.in cuda_sources.cpp @ONLY)
add_library(tiga_core STATIC ${core_sources} ${CMAKE_CURRENT_BINARY_DIR}/cuda_sources.cpp)
group_by_folder(tiga_core)
target_include_directories(tiga_core PUBLIC src include)
target_link_libraries(tiga_core PRIVATE OpenMP::OpenMP_CXX ${CMAKE_DL_LIBS})
# Parsing these again for every file would be half of the build.
set(standard_headers <algorithm> <filesystem> <functional> <map> <memory> <optional> <set> <span>
                     <sstream> <string> <vector>)
target_precompile_headers(tiga_core PRIVATE ${standard_headers})
# A search finds the same edges on every processor, and its boxes bound what its points give.
target_compile_options(tiga_core PRIVATE -ffp-contract=off)
# Designated initialisers leave defaulted members out on purpose.
target_compile_options(tiga_core PUBLIC -Wall -Wextra -Wno-missing-field-initializers)

if(TIGA_PYTHON)
  add_subdirectory(python/bindings)
endif()
if(NOT SKBUILD)
  add_subdirectory(src/api)
endif()
if(TIGA_TESTS)
  enable_testing()
  add_subdirectory(tests/emulator)
  add_subdirectory(tests/cpp)
endif()
