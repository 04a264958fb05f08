# libunspool, as unspool::shared and unspool::static. Each takes what it needs from the core.
file(GLOB api_sources CONFIGURE_DEPENDS src/api/*.c)
add_library(unspool_api OBJECT ${api_sources})
target_link_libraries(unspool_api PRIVATE unspool_core)
target_compile_options(unspool_api PRIVATE -g) # scripts/check-abi reads the types

set(version_script ${PROJECT_SOURCE_DIR}/src/api/unspool.map)
add_library(unspool_shared SHARED $<TARGET_OBJECTS:unspool_api>)
target_link_libraries(unspool_shared PRIVATE unspool_core)
target_link_options(unspool_shared PRIVATE
	LINKER:--as-needed LINKER:--version-script=${version_script})
set_target_properties(unspool_shared PROPERTIES
	VERSION ${PROJECT_VERSION} SOVERSION 0 LINK_DEPENDS ${version_script})

# An archive has no hidden symbols, so it gets one object in which only the API is global.
set(sealed ${PROJECT_BINARY_DIR}/libunspool.o)
add_custom_command(OUTPUT ${sealed}
	COMMAND ${CMAKE_LINKER} -r -o ${sealed}
		$<TARGET_OBJECTS:unspool_api> $<TARGET_FILE:unspool_core>
	COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=unspool_* ${sealed}
	DEPENDS unspool_api unspool_core $<TARGET_OBJECTS:unspool_api>
	COMMAND_EXPAND_LISTS VERBATIM)
add_library(unspool_static STATIC ${sealed})
get_target_property(library_links unspool_core LINK_LIBRARIES)
list(APPEND library_links ${DEPENDENCIES_LIBRARIES} pthread)
list(FILTER library_links EXCLUDE REGEX "::|sqlite3|protobuf-c|^md$") # targets, and the outputs'
target_link_libraries(unspool_static INTERFACE ${library_links})

foreach(kind shared static)
	add_library(unspool::${kind} ALIAS unspool_${kind})
	set_target_properties(unspool_${kind} PROPERTIES
		OUTPUT_NAME unspool EXPORT_NAME ${kind} LINKER_LANGUAGE C)
	target_include_directories(unspool_${kind} INTERFACE
		$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
endforeach()
