# Gives a target an include directory that holds one link, <name> -> <folder>. A layer then sees
# only its own headers and those of the layers that it USES, so a wrong #include fails to compile.
function(clearhead_expose target name folder)
  set(view ${PROJECT_BINARY_DIR}/layers/${name})
  file(MAKE_DIRECTORY ${view})
  file(CREATE_LINK ${folder} ${view}/${name} SYMBOLIC)
  target_include_directories(${target} PUBLIC ${view})
endfunction()

# clearhead_layer(<folder> [SOURCES ...] [USES <layer>...] [LIBRARIES ...])
# Without SOURCES, the layer is every .cpp file in its folder. It is named after the last part
# of that path: src/core/model/block.h is included as "model/block.h".
function(clearhead_layer folder)
  cmake_path(GET folder FILENAME name)
  cmake_parse_arguments(ARG "" "" "SOURCES;USES;LIBRARIES" ${ARGN})
  if(NOT ARG_SOURCES)
    file(GLOB_RECURSE ARG_SOURCES CONFIGURE_DEPENDS ${folder}/*.cpp)
  endif()
  list(TRANSFORM ARG_USES PREPEND clearhead_)
  add_library(clearhead_${name} OBJECT ${ARG_SOURCES})
  clearhead_expose(clearhead_${name} ${name} ${CMAKE_CURRENT_SOURCE_DIR}/${folder})
  target_link_libraries(clearhead_${name} PUBLIC ${ARG_USES} ${ARG_LIBRARIES})
  target_sources(clearhead PRIVATE $<TARGET_OBJECTS:clearhead_${name}>)
  if(CLEARHEAD_FUZZ AND NOT name STREQUAL cpu)
    target_compile_options(clearhead_${name} PRIVATE -fsanitize=fuzzer-no-link)
  endif()
endfunction()

# Lowers the optimisation of targets whose code is not where the time goes.
function(clearhead_optimize flag)
  foreach(target IN LISTS ARGN)
    target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:${flag}>)
  endforeach()
endfunction()

# Compiles the kernels once more, in namespace cpu::<level>, over the vector type in <header>.
function(clearhead_kernels level header)
  file(GLOB sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../src/core/cpu/*.cpp)
  list(FILTER sources EXCLUDE REGEX "levels.cpp$")
  add_library(clearhead_${level} OBJECT ${sources})
  target_compile_definitions(clearhead_${level} PRIVATE CLEARHEAD_LEVEL=${level}
                                                        CLEARHEAD_LEVEL_HEADER="${header}")
  # No vector is ever passed between levels, so their calling conventions may differ.
  target_compile_options(clearhead_${level} PRIVATE -Wno-psabi $<$<CONFIG:Dev>:-O2>)
  if(CLEARHEAD_SANITIZE)
    target_compile_options(clearhead_${level} PRIVATE -O1)
  endif()
  if(CLEARHEAD_SANITIZE MATCHES undefined)
    # On unrolled tiles these take minutes to compile, and ASan checks each address anyway.
    target_compile_options(clearhead_${level} PRIVATE
                           -fno-sanitize=pointer-overflow,alignment,object-size,null)
  endif()
  target_link_libraries(clearhead_${level} PRIVATE clearhead_cpu)
endfunction()
