add_library(clearhead STATIC)
add_library(clearhead::clearhead ALIAS clearhead)
target_compile_features(clearhead PUBLIC cxx_std_20)
target_include_directories(clearhead PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(clearhead PRIVATE fmt::fmt Threads::Threads Iconv::Iconv CURL::libcurl
                      OpenSSL::Crypto PkgConfig::clearhead_onig PkgConfig::clearhead_utf8proc)

clearhead_layer(base LIBRARIES fmt::fmt Threads::Threads)
target_include_directories(clearhead_base PUBLIC ${PROJECT_SOURCE_DIR}/include)
clearhead_layer(ops USES base)
clearhead_layer(cpu SOURCES cpu/levels.cpp USES ops)
clearhead_layer(formats USES base LIBRARIES nlohmann_json::nlohmann_json Iconv::Iconv
                OpenSSL::Crypto)
clearhead_layer(hub USES base LIBRARIES CURL::libcurl OpenSSL::Crypto)
clearhead_layer(text USES formats
                LIBRARIES PkgConfig::clearhead_onig PkgConfig::clearhead_utf8proc)
clearhead_layer(model USES ops)
clearhead_layer(families USES model formats hub)
clearhead_layer(generate USES model text)
clearhead_layer(inspect USES model text)
clearhead_layer(embed USES families)
clearhead_layer(train USES families generate)
clearhead_layer(api USES cpu embed generate inspect train)
clearhead_layer(view USES api)
clearhead_layer(serve USES api)

set(assets ${CMAKE_CURRENT_BINARY_DIR}/viewer_assets.cpp)
set(viewer ${PROJECT_SOURCE_DIR}/viewer)
file(GLOB_RECURSE viewer_files CONFIGURE_DEPENDS ${viewer}/*.js ${viewer}/*.css ${viewer}/*.html)
add_custom_command(OUTPUT ${assets} COMMENT "Embedding the viewer"
                   COMMAND ${CMAKE_COMMAND} -DFOLDER=${viewer} -DOUTPUT=${assets}
                           -P ${PROJECT_SOURCE_DIR}/cmake/EmbedViewer.cmake
                   DEPENDS ${viewer_files} ${PROJECT_SOURCE_DIR}/cmake/EmbedViewer.cmake)
target_sources(clearhead_view PRIVATE ${assets})

set(levels portable)
if(CLEARHEAD_SANITIZE STREQUAL thread)  # Every level shares its work out in the same way.
  target_compile_definitions(clearhead_cpu PRIVATE CLEARHEAD_ONLY_PORTABLE)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(APPEND levels avx2 avx512 avx512_vnni avx512_bf16)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  list(APPEND levels neon)
endif()
foreach(level IN LISTS levels)
  clearhead_kernels(${level} cpu/simd/${level}.h)
  target_sources(clearhead PRIVATE $<TARGET_OBJECTS:clearhead_${level}>)
endforeach()
