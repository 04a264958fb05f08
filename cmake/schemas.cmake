# Compiles each src/FOLDER/NAME.proto into the core. Its header is "FOLDER/NAME.pb-c.h".
find_program(PROTOC_C protoc-c REQUIRED)
set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
target_include_directories(unspool_core SYSTEM PUBLIC ${generated})

file(GLOB_RECURSE schemas CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/src src/*.proto)
foreach(schema IN LISTS schemas)
	string(REGEX REPLACE "proto$" "pb-c" stem ${generated}/${schema})
	add_custom_command(OUTPUT ${stem}.c ${stem}.h
		COMMAND ${PROTOC_C} --c_out=${generated} ${schema}
		WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/src
		DEPENDS src/${schema} VERBATIM)
	target_sources(unspool_core PRIVATE ${stem}.c ${stem}.h)
endforeach()
