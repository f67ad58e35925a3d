# The targets of cmake/Dependencies.cmake, for WebAssembly. SOURCES holds the C libraries' sources.
enable_language(C)

# One set of objects serves every engine: atomics are valid in a module without threads too.
add_compile_options(-msimd128 -pthread $<$<COMPILE_LANGUAGE:CXX>:-fwasm-exceptions>)
set(CMAKE_POSITION_INDEPENDENT_CODE OFF)

# Libraries that are only headers are the host's own. Links keep its other headers out of sight.
set(headers ${PROJECT_BINARY_DIR}/headers)
file(MAKE_DIRECTORY ${headers})
foreach(name fmt nlohmann fast_float boost)
  file(CREATE_LINK /usr/include/${name} ${headers}/${name} SYMBOLIC)
endforeach()
include_directories(SYSTEM ${headers})
add_compile_definitions(FMT_HEADER_ONLY)
set(FAST_FLOAT_INCLUDE ${headers})
set(BOOST_BEAST_INCLUDE ${headers})
foreach(name fmt::fmt nlohmann_json::nlohmann_json Threads::Threads Iconv::Iconv CURL::libcurl
        OpenSSL::Crypto PkgConfig::clearhead_zip)
  add_library(${name} INTERFACE IMPORTED)
endforeach()

function(clearhead_c_libraries)
  set(CMAKE_UNITY_BUILD OFF)
  set(CMAKE_POLICY_DEFAULT_CMP0077 NEW)
  set(BUILD_SHARED_LIBS OFF)
  set(BUILD_TEST OFF)
  add_subdirectory(${SOURCES}/libonig onig EXCLUDE_FROM_ALL)
  add_library(PkgConfig::clearhead_onig ALIAS onig)

  add_library(utf8proc STATIC ${SOURCES}/utf8proc/utf8proc.c)
  target_include_directories(utf8proc SYSTEM PUBLIC ${SOURCES}/utf8proc)
  add_library(PkgConfig::clearhead_utf8proc ALIAS utf8proc)

  file(GLOB zlib_sources ${SOURCES}/zlib/*.c)
  add_library(zlib STATIC ${zlib_sources})
  target_include_directories(zlib SYSTEM PUBLIC ${SOURCES}/zlib)
  target_compile_definitions(zlib PRIVATE HAVE_UNISTD_H)
  add_library(ZLIB::ZLIB ALIAS zlib)
  foreach(library onig utf8proc zlib)
    target_compile_options(${library} PRIVATE -w)
  endforeach()
endfunction()
clearhead_c_libraries()
