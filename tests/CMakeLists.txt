# ctest starts these first, so that no core sits idle while the last of them runs.
set(slow_tests "^test_(runtime_|made_|low_memory|stepped_stacks|corruption|pt_random|install)")

function(describe_test name source)
	set_tests_properties(${name} PROPERTIES TIMEOUT 600)
	if(name MATCHES ${slow_tests})
		set_tests_properties(${name} PROPERTIES COST 100)
	elseif(source MATCHES "\\.py$")
		set_tests_properties(${name} PROPERTIES COST 10)
	endif()

	# The tests that choose how many threads run are those that the tsan preset repeats.
	file(STRINGS ${source} mentions REGEX "--jobs|[.>]jobs|pthread_create|pool_run|pool_for_each")
	list(FILTER mentions EXCLUDE REGEX "[.>]jobs = 1[^0-9]")
	if(mentions)
		set_tests_properties(${name} PROPERTIES LABELS threads)
	endif()
endfunction()

# Each tests/unit/NAME_test.c is a cmocka program; the other C files there are their helpers.
file(GLOB unit_tests CONFIGURE_DEPENDS unit/*_test.c)
file(GLOB unit_helpers CONFIGURE_DEPENDS unit/*.c)
list(FILTER unit_helpers EXCLUDE REGEX "_test\\.c$")
add_library(unit_helpers STATIC ${unit_helpers})
target_link_libraries(unit_helpers PUBLIC unspool_core cmocka ipt)
target_compile_definitions(unit_helpers PUBLIC TESTS_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
foreach(source IN LISTS unit_tests)
	get_filename_component(name ${source} NAME_WE)
	add_executable(${name} ${source})
	target_link_libraries(${name} PRIVATE unit_helpers)
	add_test(NAME ${name} COMMAND ${name})
	describe_test(${name} ${source})
endforeach()
target_link_libraries(library_test PRIVATE unspool::shared)
target_link_libraries(pipe_input_test PRIVATE unspool::shared)

# Each tests/cli/test_NAME.py drives the built command, as a user would.
find_program(PYTHON python3 REQUIRED)
file(GLOB cli_tests CONFIGURE_DEPENDS cli/test_*.py)
foreach(source IN LISTS cli_tests)
	get_filename_component(name ${source} NAME_WE)
	add_test(NAME ${name} COMMAND ${PYTHON} -B run_module.py ${name}
		WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/cli)
	set_tests_properties(${name} PROPERTIES ENVIRONMENT UNSPOOL_BUILD=${PROJECT_BINARY_DIR})
	describe_test(${name} ${source})
endforeach()
add_executable(list_counts cli/list_counts.c)
target_link_libraries(list_counts PRIVATE unspool_core)
add_subdirectory(maker)
add_subdirectory(fuzz)

# test_low_memory preloads this, and the sanitizers' presets leave that test out.
add_library(fail_allocation MODULE faults/fail_allocation.c)
target_compile_options(fail_allocation PRIVATE -fno-sanitize=all)
target_link_options(fail_allocation PRIVATE -fno-sanitize=all)
