add_library(clearhead STATIC)
add_library(clearhead::clearhead ALIAS clearhead)
target_compile_features(clearhead PUBLIC cxx_std_20)
target_include_directories(clearhead PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(clearhead PRIVATE fmt::fmt Threads::Threads Iconv::Iconv CURL::libcurl
                      OpenSSL::Crypto ZLIB::ZLIB PkgConfig::clearhead_onig
                      PkgConfig::clearhead_utf8proc PkgConfig::clearhead_zip)

# The layers, lowest first. Each may include only the headers of those that it USES.
clearhead_layer(core/base LIBRARIES fmt::fmt Threads::Threads)
target_include_directories(clearhead_base PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_include_directories(clearhead_base SYSTEM PRIVATE ${FAST_FLOAT_INCLUDE})
clearhead_layer(core/ops USES base)
clearhead_layer(core/cpu SOURCES core/cpu/levels.cpp USES ops)
clearhead_layer(core/autograd USES ops)
clearhead_layer(core/model USES autograd)

clearhead_layer(io/formats USES base
                LIBRARIES nlohmann_json::nlohmann_json Iconv::Iconv OpenSSL::Crypto ZLIB::ZLIB)
clearhead_layer(io/hub USES formats LIBRARIES CURL::libcurl OpenSSL::Crypto)
target_compile_definitions(clearhead_hub PRIVATE $<$<BOOL:${CLEARHEAD_BUNDLED}>:CLEARHEAD_BUNDLED>)
clearhead_layer(io/text USES formats
                LIBRARIES PkgConfig::clearhead_onig PkgConfig::clearhead_utf8proc)
clearhead_layer(io/jinja USES text)
clearhead_layer(io/grammar USES text)
clearhead_layer(io/checkpoint USES hub text)
clearhead_layer(io/families USES model checkpoint)
clearhead_layer(io/gguf USES checkpoint)
clearhead_layer(io/adapters USES families gguf)

clearhead_layer(engine/probes USES model)
clearhead_layer(engine/loaded USES adapters grammar probes)
clearhead_layer(engine/generate USES loaded jinja)
clearhead_layer(engine/inspect USES generate)
clearhead_layer(engine/circuits USES inspect)
clearhead_layer(engine/sae USES generate LIBRARIES PkgConfig::clearhead_zip)
clearhead_layer(engine/embed USES generate)
clearhead_layer(engine/train USES generate)

clearhead_layer(api USES cpu circuits embed sae train)

clearhead_layer(fronts/http USES base)
target_include_directories(clearhead_http SYSTEM PRIVATE ${BOOST_BEAST_INCLUDE})
clearhead_layer(fronts/view USES api http)
clearhead_layer(fronts/serve USES api http)

# The time goes to the kernels, the tokenizers and the sampler. The rest compiles far faster so.
clearhead_optimize(-O1 clearhead_hub clearhead_jinja clearhead_checkpoint clearhead_families
                   clearhead_loaded clearhead_sae clearhead_api clearhead_http
                   clearhead_view clearhead_serve)

set(assets ${CMAKE_CURRENT_BINARY_DIR}/viewer_assets.cpp)
set(viewer ${PROJECT_SOURCE_DIR}/viewer)
file(GLOB_RECURSE viewer_files CONFIGURE_DEPENDS ${viewer}/*.js ${viewer}/*.css ${viewer}/*.html)
add_custom_command(OUTPUT ${assets} COMMENT "Embedding the viewer"
                   COMMAND ${CMAKE_COMMAND} -DFOLDER=${viewer} -DOUTPUT=${assets}
                           -P ${PROJECT_SOURCE_DIR}/cmake/EmbedViewer.cmake
                   DEPENDS ${viewer_files} ${PROJECT_SOURCE_DIR}/cmake/EmbedViewer.cmake)
target_sources(clearhead_view PRIVATE ${assets})

set(levels portable ${CLEARHEAD_LEVELS})
if(CLEARHEAD_LEVELS STREQUAL "")
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    if(CLEARHEAD_SANITIZE)  # Sanitizers find nothing in code that this processor cannot run.
      include(CheckCXXSourceRuns)
      check_cxx_source_runs("int main() { return !__builtin_cpu_supports(\"avx512f\"); }" has_avx512)
    endif()
    list(APPEND levels avx2)
    if(has_avx512 OR NOT CLEARHEAD_SANITIZE)
      list(APPEND levels avx512 avx512_vnni avx512_bf16)
    endif()
  elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
    list(APPEND levels neon)
  endif()
endif()
list(REMOVE_DUPLICATES levels)
foreach(level IN LISTS levels)
  clearhead_kernels(${level} cpu/simd/${level}.h)
  string(TOUPPER ${level} name)
  target_compile_definitions(clearhead_cpu PRIVATE CLEARHEAD_HAS_${name})
  target_sources(clearhead PRIVATE $<TARGET_OBJECTS:clearhead_${level}>)
endforeach()
