find_package(GTest REQUIRED)

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *.cpp)
add_executable(tiga_tests ${test_sources})
group_by_folder(tiga_tests)
target_include_directories(tiga_tests PRIVATE .)
target_link_libraries(tiga_tests PRIVATE tiga tiga_llvm OpenMP::OpenMP_CXX GTest::gmock
                                         GTest::gtest_main)
target_precompile_headers(tiga_tests PRIVATE ${standard_headers} <gmock/gmock.h>)
add_dependencies(tiga_tests cuda_emulator)
target_compile_definitions(tiga_tests PRIVATE CUDA_EMULATOR="$<TARGET_FILE:cuda_emulator>"
  STORED_GRAPH="${PROJECT_SOURCE_DIR}/tests/python/data/version1.tiga")
add_test(NAME tiga_tests COMMAND tiga_tests)

# Never built here, but so listed for clang-tidy. `make fuzz` builds them with Clang.
file(GLOB fuzz_sources CONFIGURE_DEPENDS ../fuzz/*.cpp)
add_library(fuzz_targets OBJECT EXCLUDE_FROM_ALL ${fuzz_sources})
set_target_properties(fuzz_targets PROPERTIES UNITY_BUILD OFF)
target_link_libraries(fuzz_targets PRIVATE tiga_core)
