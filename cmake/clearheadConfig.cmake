# The library is static, so a program that uses it links its dependencies too.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
find_dependency(Iconv)
find_dependency(fmt)
find_dependency(CURL)
find_dependency(OpenSSL COMPONENTS Crypto)
find_dependency(ZLIB)
find_dependency(PkgConfig)
pkg_check_modules(clearhead_onig REQUIRED QUIET IMPORTED_TARGET oniguruma)
pkg_check_modules(clearhead_utf8proc REQUIRED QUIET IMPORTED_TARGET libutf8proc)
pkg_check_modules(clearhead_zip REQUIRED QUIET IMPORTED_TARGET libzip)

include(${CMAKE_CURRENT_LIST_DIR}/clearheadTargets.cmake)
