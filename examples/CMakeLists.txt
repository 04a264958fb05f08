# Also builds on its own, against an installed libunspool.
cmake_minimum_required(VERSION 3.22)
project(unspool_examples LANGUAGES C)
if(NOT TARGET unspool::shared)
	find_package(unspool 0.1 REQUIRED)
endif()

add_executable(fold fold.c)
target_link_libraries(fold PRIVATE unspool::shared)

add_executable(calls calls.c)
target_link_libraries(calls PRIVATE unspool::static)

add_executable(tree tree.c)
target_link_libraries(tree PRIVATE unspool::shared)
