# A project of its own, which uses an installed Tiga.
cmake_minimum_required(VERSION 3.24)
project(tiga_examples LANGUAGES CXX)

find_package(tiga 0.1 REQUIRED)

foreach(example first_program cooling)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE tiga::tiga)
endforeach()
