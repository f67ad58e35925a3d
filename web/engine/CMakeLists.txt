# The engine as WebAssembly. A browser accepts a module only if it knows all its instructions, so
# there are four: with and without relaxed SIMD, each with and without threads.
set(src ${PROJECT_SOURCE_DIR}/src)

# These need libcurl or OpenSSL. platform.cpp stands in for them.
set_source_files_properties(${src}/io/formats/base64.cpp ${src}/io/hub/certificates.cpp
                            ${src}/io/hub/checksum.cpp ${src}/io/hub/client.cpp
                            ${src}/io/hub/http.cpp
                            DIRECTORY ${src} PROPERTIES HEADER_FILE_ONLY ON)

# Nothing that a browser calls refers to these.
file(GLOB unused ${src}/engine/train/*.cpp ${src}/engine/circuits/*.cpp ${src}/engine/sae/*.cpp
     ${src}/fronts/http/*.cpp)
set_source_files_properties(${unused} DIRECTORY ${src} PROPERTIES HEADER_FILE_ONLY ON)
set_target_properties(clearhead_train clearhead_circuits clearhead_sae clearhead_http
                      PROPERTIES LINKER_LANGUAGE CXX)

add_library(clearhead_web OBJECT bridge.cpp platform.cpp)
target_link_libraries(clearhead_web PRIVATE clearhead_view)
set(layers base ops autograd model formats hub text jinja grammar checkpoint gguf families adapters
           probes loaded generate inspect embed api view web)
list(TRANSFORM layers PREPEND clearhead_)
# Every visitor downloads this code, and the time goes to the kernels.
clearhead_optimize(-Os ${layers})
clearhead_optimize(-O2 clearhead_formats clearhead_adapters)  # They convert and merge the weights.

foreach(level simd128 simd128_relaxed)
  clearhead_kernels(${level} cpu/simd/simd128.h)
  string(TOUPPER ${level} name)
  target_sources(clearhead_${level} PRIVATE ${src}/core/cpu/levels.cpp)
  target_compile_definitions(clearhead_${level} PRIVATE CLEARHEAD_HAS_${name})

  foreach(engine ${level} ${level}_threads)
    add_executable(${engine})
    foreach(layer IN LISTS layers ITEMS clearhead_${level})
      target_sources(${engine} PRIVATE $<TARGET_OBJECTS:${layer}>)
    endforeach()
    target_link_libraries(${engine} PRIVATE onig utf8proc zlib)
    set_target_properties(${engine} PROPERTIES LINKER_LANGUAGE CXX
                          RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/engine)
    target_link_options(${engine} PRIVATE --no-entry -fwasm-exceptions -sEXPORT_ES6
                        -sENVIRONMENT=worker -sALLOW_MEMORY_GROWTH -sMAXIMUM_MEMORY=2GB
                        -sSTACK_SIZE=2MB -sDEFAULT_PTHREAD_STACK_SIZE=1MB
                        -sEXPORTED_FUNCTIONS=_clearhead_call,_free
                        -lworkerfs.js --js-library ${CMAKE_CURRENT_SOURCE_DIR}/imports.js
                        -sEXPORTED_RUNTIME_METHODS=FS,WORKERFS,UTF8ToString,stringToNewUTF8)
  endforeach()
  target_link_options(${level}_threads PRIVATE -pthread -Wno-pthreads-mem-growth
                      -sPTHREAD_POOL_SIZE=Module.threads-1)
endforeach()
target_compile_options(clearhead_simd128_relaxed PRIVATE -mrelaxed-simd)

# wasm-opt would take longer than all the compiling, and the objects are optimised already.
set(CMAKE_EXE_LINKER_FLAGS_RELEASE "-O1 -g0")
