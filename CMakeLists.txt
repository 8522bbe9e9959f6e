# The build tree is laid out like an install prefix (bin/, lib/, share/), and nothing in it names
# its own place, so the same launchers and run paths serve both.
cmake_minimum_required(VERSION 3.24)
project(lamina VERSION 0.2.0 DESCRIPTION "An embedded store of versioned tables" LANGUAGES C)

set(LAMINA_SANITIZER "" CACHE STRING "Build with sanitizers: address (with undefined) or thread")

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(ROCKSDB REQUIRED rocksdb)
pkg_check_modules(LZ4 REQUIRED IMPORTED_TARGET liblz4)
pkg_check_modules(GLIB REQUIRED glib-2.0>=2.68)
pkg_check_modules(SQLITE REQUIRED IMPORTED_TARGET sqlite3)
pkg_check_modules(LUA REQUIRED lua5.4)
find_program(LUA_PROGRAM lua5.4 REQUIRED)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wshadow -fno-semantic-interposition)

# These two stand in for the C library in the specs of faults, so they come before the sanitizers' options.
add_library(disk_shim MODULE spec/faults/disk_shim.c)
add_library(allocator SHARED EXCLUDE_FROM_ALL spec/faults/allocator.c)
target_include_directories(allocator SYSTEM PRIVATE ${LUA_INCLUDE_DIRS})
set_target_properties(disk_shim allocator PROPERTIES LIBRARY_OUTPUT_DIRECTORY tests)

set(LAMINA_INTERPRETER "\"${LUA_PROGRAM}\"")
if(LAMINA_SANITIZER)
  include(cmake/sanitizers.cmake)
elseif(NOT CMAKE_BUILD_TYPE)
  add_compile_options(-O3 -g) # Unlike CMake's Release, this keeps assertions.
endif()

# ---- The engine ----------------------------------------------------------------------------------------

file(GLOB_RECURSE engine_sources CONFIGURE_DEPENDS engine/*.c)
add_library(engine OBJECT ${engine_sources})
set_target_properties(engine PROPERTIES C_VISIBILITY_PRESET hidden)
target_include_directories(engine PUBLIC engine engine/include)
target_include_directories(engine SYSTEM PRIVATE ${ROCKSDB_INCLUDE_DIRS} ${GLIB_INCLUDE_DIRS})
target_link_libraries(engine PUBLIC ${ROCKSDB_LINK_LIBRARIES} ${GLIB_LINK_LIBRARIES} PkgConfig::LZ4 Threads::Threads m)

# nodelete, here and on the module: lua_close unloads C modules while their threads may still run.
add_library(lamina SHARED)
# A soname rises with each release that changes the layout of a public structure.
set_target_properties(lamina PROPERTIES LIBRARY_OUTPUT_DIRECTORY lib SOVERSION 1)
target_include_directories(lamina INTERFACE engine/include)
target_link_libraries(lamina PRIVATE engine)
target_link_options(lamina PRIVATE LINKER:-z,nodelete LINKER:--no-undefined)

# ---- The Lua module, lamina.core -----------------------------------------------------------------------

# It takes Lua's symbols from the program that loads it, so it does not link with liblua.
file(GLOB binding_sources CONFIGURE_DEPENDS bindings/*.c bindings/lua/*.c bindings/host/*.c bindings/sqlite/*.c)
add_library(core MODULE ${binding_sources})
set_target_properties(core PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY lib/lua/5.4/lamina)
target_include_directories(core PRIVATE bindings bindings/lua)
target_include_directories(core SYSTEM PRIVATE ${LUA_INCLUDE_DIRS})
target_link_libraries(core PRIVATE lamina PkgConfig::SQLITE Threads::Threads m)
target_link_options(core PRIVATE LINKER:-z,nodelete
                    LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/module.map)

# ---- The host library, which runs Lua for Python and C programs ----------------------------------------

add_library(lamina-host SHARED bindings/host/library/host.c bindings/lua/handle.c bindings/lua/values.c)
set_target_properties(lamina-host PROPERTIES LIBRARY_OUTPUT_DIRECTORY lib SOVERSION 0
                      C_VISIBILITY_PRESET hidden)
target_include_directories(lamina-host PRIVATE bindings PUBLIC bindings/host/library)
target_include_directories(lamina-host SYSTEM PRIVATE ${LUA_INCLUDE_DIRS})
target_link_libraries(lamina-host PUBLIC lamina PRIVATE ${LUA_LINK_LIBRARIES} ${CMAKE_DL_LIBS})
target_link_options(lamina-host PRIVATE LINKER:-z,nodelete LINKER:--no-undefined)

# ---- Lua sources and the programs ----------------------------------------------------------------------

# Links instead of copies, so that an edit to a Lua file needs no build.
set(lua_directory ${PROJECT_BINARY_DIR}/share/lua/5.4)
file(REMOVE_RECURSE ${lua_directory})
file(MAKE_DIRECTORY ${lua_directory}/lamina)
file(GLOB lua_entries CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/lua lua/*.lua lua/lamina/*)
foreach(entry IN LISTS lua_entries)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/lua/${entry} ${lua_directory}/${entry} SYMBOLIC)
endforeach()
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/policies ${lua_directory}/lamina/policies SYMBOLIC)

configure_file(cmake/lamina-lua.in bin/lamina-lua @ONLY)
configure_file(cmake/lamina.sh bin/lamina COPYONLY)
configure_file(cmake/main.lua ${lua_directory}/lamina/main.lua COPYONLY)

# ---- The Python package --------------------------------------------------------------------------------

file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/lib/python)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/bindings/python/lamina ${PROJECT_BINARY_DIR}/lib/python/lamina SYMBOLIC)
# Lua reads and writes Parquet through the package, and finds it here wherever its own modules are.
file(CREATE_LINK ${PROJECT_BINARY_DIR}/lib/python ${lua_directory}/lamina/python SYMBOLIC)

# ---- Installing ----------------------------------------------------------------------------------------

if(NOT LAMINA_SANITIZER)
  include(cmake/install.cmake)
endif()

# The specs build the examples as a user would. This only tells clang-tidy how.
add_library(examples OBJECT EXCLUDE_FROM_ALL examples/c/embed.c examples/c/orders.c examples/c/readings.c)
target_include_directories(examples PRIVATE engine/include bindings/host/library)
target_include_directories(examples SYSTEM PRIVATE ${LUA_INCLUDE_DIRS})

# ---- C tests -------------------------------------------------------------------------------------------

# The tests link with an archive, where the engine's hidden functions are within reach.
add_library(lamina_static STATIC EXCLUDE_FROM_ALL)
set_target_properties(lamina_static PROPERTIES ARCHIVE_OUTPUT_DIRECTORY tests)
target_link_libraries(lamina_static PUBLIC engine)

add_custom_target(c_tests)
file(GLOB test_sources CONFIGURE_DEPENDS spec/engine/*_test.c)
foreach(source IN LISTS test_sources)
  cmake_path(GET source STEM name)
  add_executable(${name} EXCLUDE_FROM_ALL ${source})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY tests)
  target_link_libraries(${name} PRIVATE lamina_static)
  add_dependencies(c_tests ${name})
endforeach()

add_executable(arrow_load spec/bench/arrow.c)
set_target_properties(arrow_load PROPERTIES RUNTIME_OUTPUT_DIRECTORY tests)
target_link_libraries(arrow_load PRIVATE lamina)

include(cmake/fuzz.cmake)
