# libtiga: the public C++ interface over the core, with the system's LLVM as its compiler.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# Plain llvm-config is last, since on Debian 12 it is version 14.
foreach(version RANGE 15 30)
  list(APPEND llvm_names llvm-config-${version})
endforeach()
find_program(LLVM_CONFIG NAMES ${llvm_names} llvm-config)
execute_process(COMMAND "${LLVM_CONFIG}" --version OUTPUT_VARIABLE llvm_version)
if(NOT llvm_version VERSION_GREATER_EQUAL 15)
  unset(LLVM_CONFIG CACHE)
  message(FATAL_ERROR "The C++ library needs LLVM 15 or later, such as Debian's llvm-15-dev. "
                      "Install it, or name its llvm-config with -DLLVM_CONFIG=PATH.")
endif()
execute_process(COMMAND "${LLVM_CONFIG}" --includedir
                OUTPUT_STRIP_TRAILING_WHITESPACE OUTPUT_VARIABLE llvm_headers)
execute_process(COMMAND "${LLVM_CONFIG}" --link-shared --libfiles COMMAND_ERROR_IS_FATAL ANY
                OUTPUT_STRIP_TRAILING_WHITESPACE OUTPUT_VARIABLE llvm_library)

# The tests of the core compile their kernels with it too.
add_library(tiga_llvm STATIC system_toolchain.cpp)
target_include_directories(tiga_llvm SYSTEM PRIVATE "${llvm_headers}")
target_link_libraries(tiga_llvm PUBLIC tiga_core PRIVATE "${llvm_library}")

file(GLOB api_sources CONFIGURE_DEPENDS *.cpp)
list(FILTER api_sources EXCLUDE REGEX "system_toolchain.cpp$")
file(GLOB public_headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/tiga/*.h)
add_library(tiga SHARED ${api_sources})
add_library(tiga::tiga ALIAS tiga)
group_by_folder(tiga)
target_sources(tiga PUBLIC FILE_SET HEADERS BASE_DIRS ${PROJECT_SOURCE_DIR}/include
                           FILES ${public_headers})
target_compile_features(tiga PUBLIC cxx_std_20)
target_link_libraries(tiga PRIVATE tiga_llvm OpenMP::OpenMP_CXX)
# The linker hides what exports.map does not list, so the headers need no macro.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(tiga PRIVATE "LINKER:--version-script=${exports}")
set_target_properties(tiga PROPERTIES CXX_VISIBILITY_PRESET default LINK_DEPENDS ${exports}
                      SOVERSION 1 INSTALL_RPATH_USE_LINK_PATH ON)
if(TIGA_SANITIZE)
  target_link_options(tiga INTERFACE -fsanitize=address,undefined)
endif()

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/tiga)
install(TARGETS tiga EXPORT tiga FILE_SET HEADERS INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT tiga NAMESPACE tiga:: FILE tiga-config.cmake DESTINATION ${package})
write_basic_package_version_file(tiga-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/tiga-config-version.cmake DESTINATION ${package})

add_executable(tiga_benchmark EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/benchmarks/cpp/rows.cpp)
target_link_libraries(tiga_benchmark PRIVATE tiga::tiga)
# The examples are a project of their own. This gives clang-tidy their command lines.
file(GLOB examples CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/examples/cpp/*.cpp)
add_library(tiga_examples OBJECT EXCLUDE_FROM_ALL ${examples})
target_link_libraries(tiga_examples PRIVATE tiga::tiga)
set_target_properties(tiga_benchmark tiga_examples PROPERTIES UNITY_BUILD OFF)
