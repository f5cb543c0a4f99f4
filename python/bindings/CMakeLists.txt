find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
                OUTPUT_STRIP_TRAILING_WHITESPACE OUTPUT_VARIABLE nanobind_ROOT)
find_package(nanobind CONFIG REQUIRED)

file(GLOB binding_sources CONFIGURE_DEPENDS *.cpp)
nanobind_add_module(_core NB_SUPPRESS_WARNINGS ${binding_sources})
group_by_folder(_core)
target_link_libraries(_core PRIVATE tiga_core)
install(TARGETS _core LIBRARY DESTINATION tiga)

nanobind_add_stub(core_stub MODULE _core OUTPUT _core.pyi PYTHON_PATH $<TARGET_FILE_DIR:_core>
                  PATTERN_FILE ${CMAKE_CURRENT_SOURCE_DIR}/stub.patterns DEPENDS _core)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/_core.pyi DESTINATION tiga)
