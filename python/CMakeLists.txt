find_package(Python 3.10 QUIET COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
clearhead_require(Python_FOUND python3-dev python)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS binding/*.cpp)
nanobind_add_module(_core STABLE_ABI NB_STATIC NB_SUPPRESS_WARNINGS ${sources})
# Beyond the public API, the binding uses the tables of fields, the string helpers, outputs
# and the viewer's page.
foreach(layer base formats api view)
  target_include_directories(_core PRIVATE ${PROJECT_BINARY_DIR}/layers/${layer})
endforeach()
target_link_libraries(_core PRIVATE clearhead fmt::fmt)

if(SKBUILD)
  install(TARGETS _core DESTINATION clearhead)
  install(TARGETS clearhead_cli DESTINATION clearhead/bin)
else()
  # With links to the sources, the build folder's python/ can go on PYTHONPATH.
  set(package ${CMAKE_CURRENT_BINARY_DIR}/clearhead)
  set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
  file(MAKE_DIRECTORY ${package}/bin)
  file(CREATE_LINK ${PROJECT_BINARY_DIR}/clearhead ${package}/bin/clearhead SYMBOLIC)
  file(GLOB modules CONFIGURE_DEPENDS clearhead/*.py)
  foreach(module IN LISTS modules)
    cmake_path(GET module FILENAME name)
    file(CREATE_LINK ${module} ${package}/${name} SYMBOLIC)
  endforeach()
endif()
