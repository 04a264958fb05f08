find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(DEPENDENCIES REQUIRED IMPORTED_TARGET
	libdw libelf libzstd zlib libtraceevent libxxhash libmd libprotobuf-c sqlite3)
pkg_check_modules(CAPSTONE REQUIRED capstone) # loaded on first use, so only its header counts
target_link_libraries(unspool_core PUBLIC
	PkgConfig::DEPENDENCIES Threads::Threads Zydis deflate iberty opencsd_c_api m)
