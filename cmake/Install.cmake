include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/clearhead)
install(TARGETS clearhead EXPORT clearheadTargets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS clearhead_cli)
install(DIRECTORY include/clearhead TYPE INCLUDE)
install(EXPORT clearheadTargets NAMESPACE clearhead:: DESTINATION ${package_folder})

write_basic_package_version_file(clearheadConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/clearheadConfig.cmake ${PROJECT_BINARY_DIR}/clearheadConfigVersion.cmake
        DESTINATION ${package_folder})
