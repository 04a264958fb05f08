find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(DEPENDENCIES REQUIRED IMPORTED_TARGET
	libdw libelf libzstd zlib libtraceevent libxxhash libmd libprotobuf-c sqlite3)
target_link_libraries(unspool_core PUBLIC
	PkgConfig::DEPENDENCIES Threads::Threads Zydis deflate iberty opencsd_c_api m)
