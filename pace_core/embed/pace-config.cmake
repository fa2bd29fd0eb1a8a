# find_package(pace) gives the target pace::pace, and builds libpace if it is missing or stale.
# Configure with -Dpace_DIR="$(pace embed --cmake-dir)".

# This file is in PREFIX/lib/pythonX.Y/site-packages/pace_core/embed.
find_program(PACE_COMMAND pace HINTS "${CMAKE_CURRENT_LIST_DIR}/../../../../../bin" DOC "The pace command")
execute_process(
  COMMAND "${PACE_COMMAND}" embed --library
  RESULT_VARIABLE _pace_failure
  OUTPUT_VARIABLE pace_LIBRARY
  ERROR_VARIABLE _pace_error
  OUTPUT_STRIP_TRAILING_WHITESPACE)

if(_pace_failure)
  set(pace_FOUND FALSE)
  set(pace_NOT_FOUND_MESSAGE "${PACE_COMMAND} embed --library failed (${_pace_failure}): ${_pace_error}")
elseif(NOT TARGET pace::pace)
  get_filename_component(pace_INCLUDE_DIR "${pace_LIBRARY}" DIRECTORY)
  get_filename_component(_pace_file "${pace_LIBRARY}" REALPATH)
  get_filename_component(_pace_soname "${_pace_file}" NAME)
  add_library(pace::pace SHARED IMPORTED)
  set_target_properties(pace::pace PROPERTIES
    IMPORTED_LOCATION "${_pace_file}"
    IMPORTED_SONAME "${_pace_soname}"
    INTERFACE_INCLUDE_DIRECTORIES "${pace_INCLUDE_DIR}")
endif()
