# cmake -S examples -B build/examples -Dpace_DIR="$(pace embed --cmake-dir)"
cmake_minimum_required(VERSION 3.18)
project(pace_examples C)

find_package(pace REQUIRED)
foreach(name minimal dwell)
  add_executable(${name} ${name}.c)
  target_link_libraries(${name} PRIVATE pace::pace)
endforeach()
