find_package(GTest REQUIRED)

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *.cpp)
add_executable(tiga_tests ${test_sources})
group_by_folder(tiga_tests)
target_include_directories(tiga_tests PRIVATE .)
target_link_libraries(tiga_tests PRIVATE tiga_core GTest::gmock GTest::gtest_main)
target_precompile_headers(tiga_tests PRIVATE ${standard_headers} <gmock/gmock.h>)
add_dependencies(tiga_tests cuda_emulator)
target_compile_definitions(tiga_tests PRIVATE CUDA_EMULATOR="$<TARGET_FILE:cuda_emulator>")
add_test(NAME tiga_tests COMMAND tiga_tests)

# The tests compile kernels with the system's LLVM, 15 or later, through its C API.
find_program(LLVM_CONFIG NAMES llvm-config-15 llvm-config REQUIRED)
execute_process(COMMAND "${LLVM_CONFIG}" --includedir
                OUTPUT_STRIP_TRAILING_WHITESPACE OUTPUT_VARIABLE llvm_headers)
execute_process(COMMAND "${LLVM_CONFIG}" --link-shared --libfiles
                OUTPUT_STRIP_TRAILING_WHITESPACE OUTPUT_VARIABLE llvm_library)
target_include_directories(tiga_tests SYSTEM PRIVATE "${llvm_headers}")
target_link_libraries(tiga_tests PRIVATE "${llvm_library}")
