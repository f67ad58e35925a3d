# Only an explicit mul_add may fuse. Left to the compiler, a fused and an unfused route through the
# same arithmetic could round differently, and results would depend on which hooks are read.
add_compile_options(-ffp-contract=off -fno-math-errno)
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)
add_compile_definitions(CLEARHEAD_VERSION="${PROJECT_VERSION}")

if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  add_compile_options(-fno-semantic-interposition)
  # GCC reports these falsely inside fmt and std::string at -O3.
  add_compile_options(-Wno-stringop-overflow -Wno-restrict)
  if(CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 13)
    # It takes json["key"].as_string() to point into the temporary, not into the document.
    add_compile_options(-Wno-dangling-reference)
  endif()
endif()
if(CLEARHEAD_WERROR)
  add_compile_options(-Werror)
endif()
if(CLEARHEAD_SANITIZE)
  add_compile_options(-fsanitize=${CLEARHEAD_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=${CLEARHEAD_SANITIZE})
endif()

# Both only save time, so they are used if they are there.
find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
  add_compile_options(-fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=)  # No folder's name in __FILE__.
endif()
find_program(MOLD mold)
if(MOLD AND CMAKE_BUILD_TYPE STREQUAL "Dev")
  add_link_options(-fuse-ld=mold)
endif()
