find_package(GTest REQUIRED)

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *.cpp)
add_executable(tiga_tests ${test_sources})
target_include_directories(tiga_tests PRIVATE .)
target_link_libraries(tiga_tests PRIVATE tiga_core GTest::gmock GTest::gtest_main)
add_test(NAME tiga_tests COMMAND tiga_tests)
