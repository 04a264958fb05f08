# What `cmake --install` installs, and the .deb that CPack makes of it.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

install(TARGETS unspool)
install(PROGRAMS recipes/unspool-fleet TYPE BIN)
install(TARGETS unspool_shared unspool_static EXPORT unspool
	INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES include/unspool.h TYPE INCLUDE)

set(cmake_folder ${CMAKE_INSTALL_LIBDIR}/cmake/unspool)
install(EXPORT unspool NAMESPACE unspool:: FILE unspoolConfig.cmake DESTINATION ${cmake_folder})
write_basic_package_version_file(unspoolConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/unspoolConfigVersion.cmake DESTINATION ${cmake_folder})

# Paths in the pkg-config file start from the file itself, so that it holds under any prefix.
file(RELATIVE_PATH pc_to_include
	${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(JOIN library_links " -l" pc_links)
configure_file(packaging/unspool.pc.in unspool.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/unspool.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

install(FILES README.md packaging/copyright TYPE DOC)
install(DIRECTORY docs examples TYPE DOC)
install(FILES packaging/completion.bash RENAME unspool
	DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
configure_file(packaging/install-help.cmake.in install-help.cmake @ONLY)
install(SCRIPT ${PROJECT_BINARY_DIR}/install-help.cmake)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The unspool project")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
	"Reads Intel PT, BTS, Arm CoreSight and sampled recordings from any architecture.
Holds the command, libunspool and its header.")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
string(REGEX MATCH "^[0-9]+" capstone_major ${CAPSTONE_VERSION})
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS
	"linux-perf | linux-tools-generic, libcapstone${capstone_major}")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS parallel)
include(CPack)
