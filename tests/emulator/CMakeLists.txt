# One library that stands in for both libcuda and NVRTC. It switches stacks, unseen by sanitizers.
add_library(cuda_emulator MODULE driver.cpp grid.cpp nvrtc.cpp)
target_compile_definitions(cuda_emulator PRIVATE EMULATOR_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")
target_compile_options(cuda_emulator PRIVATE -O2 -fno-sanitize=all -Wall -Wextra
                                             -Wno-missing-field-initializers)
target_link_libraries(cuda_emulator PRIVATE ${CMAKE_DL_LIBS})
