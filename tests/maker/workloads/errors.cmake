# CMake reports each bad JSON query by throwing a C++ exception.
foreach(round RANGE 40)
	string(JSON value ERROR_VARIABLE error GET "{\"a\": [1, {\"b\": 2}]}" a 1 missing)
	string(JSON value ERROR_VARIABLE error LENGTH "[1, 2")
	if(NOT error)
		message(FATAL_ERROR "nothing was thrown")
	endif()
endforeach()
