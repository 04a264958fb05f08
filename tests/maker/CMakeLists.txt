# The recording maker's compiled parts. None may use anything from src/.
# Nor do they get a sanitizer: qemu lacks its runtime, and it would only slow the tests down.
add_compile_options(-fno-sanitize=all)
add_link_options(-fno-sanitize=all)

set(plugin_sources model/plugin.c model/guest.c model/registers.c model/switches.c)
add_library(maker_plugin MODULE ${plugin_sources} model/insn.c model/support.c)
target_link_libraries(maker_plugin PRIVATE Zydis Threads::Threads)

file(GLOB replay_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} model/*.c)
list(REMOVE_ITEM replay_sources ${plugin_sources})
add_executable(maker_replay ${replay_sources})
target_link_libraries(maker_replay PRIVATE Zydis)

# Other decoders, bare: second opinions on what the maker writes, and the benchmark's baselines.
add_executable(count_libipt peers/count_libipt.c model/support.c)
target_link_libraries(count_libipt PRIVATE ipt)
add_executable(count_opencsd peers/count_opencsd.c model/support.c)
target_link_libraries(count_opencsd PRIVATE opencsd_c_api)
