cmake_minimum_required(VERSION 3.22)
project(unspool VERSION 0.1.0 LANGUAGES C
	DESCRIPTION "Exact call stacks out of Linux perf recordings, fast")

option(UNSPOOL_TESTS "Build the tests and the benchmark" ${PROJECT_IS_TOP_LEVEL})
option(UNSPOOL_WERROR "Treat warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
	set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_definitions(_GNU_SOURCE UNSPOOL_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wformat=2 $<$<BOOL:${UNSPOOL_WERROR}>:-Werror>)

# Every layer below the API and the command line.
file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} src/*.c)
list(FILTER core_sources EXCLUDE REGEX "^src/(api|cli)/")
add_library(unspool_core STATIC ${core_sources})
target_include_directories(unspool_core PUBLIC src include)
include(cmake/dependencies.cmake)
include(cmake/schemas.cmake)
include(cmake/flame.cmake)

file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS src/cli/*.c)
add_executable(unspool ${cli_sources})
pkg_check_modules(NCURSES REQUIRED IMPORTED_TARGET ncursesw)
target_link_libraries(unspool PRIVATE unspool_core PkgConfig::NCURSES)

include(cmake/library.cmake)
if(PROJECT_IS_TOP_LEVEL)
	include(cmake/install.cmake)
else() # another project builds only what it links to
	set_target_properties(unspool unspool_shared unspool_static PROPERTIES EXCLUDE_FROM_ALL ON)
endif()

if(UNSPOOL_TESTS)
	enable_testing()
	add_subdirectory(examples)
	add_subdirectory(tests)
endif()
