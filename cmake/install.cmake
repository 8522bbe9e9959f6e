# What `cmake --install`, `cpack`, pip and the rockspec deliver. No installed file names the prefix.

set(LAMINA_ROCK_DIRECTORY "" CACHE PATH "Set by the rockspec: where LuaRocks takes modules and programs from")
set(LAMINA_ROCK_TREE "" CACHE PATH "Set by the rockspec: the tree that has the rock's dependencies")

# ---- The man page and the completions, which the command line describes itself -------------------------

set(describe ${PROJECT_BINARY_DIR}/bin/lamina-lua ${PROJECT_SOURCE_DIR}/cmake/describe.lua)
if(LAMINA_ROCK_TREE)
  cmake_path(NORMAL_PATH LAMINA_ROCK_TREE) # It comes as TREE/bin/.., and bin/ may not exist yet.
  list(PREPEND describe ${CMAKE_COMMAND} -E env "LUA_PATH_5_4=${LAMINA_ROCK_TREE}/share/lua/5.4/?.lua\;\;"
       "LUA_CPATH_5_4=${LAMINA_ROCK_TREE}/lib/lua/5.4/?.so\;\;")
endif()

file(GLOB_RECURSE command_line_sources CONFIGURE_DEPENDS lua/lamina/cli/*.lua)
set(forms man bash zsh fish)
set(paths share/man/man1/lamina.1 share/bash-completion/completions/lamina.bash
    share/zsh/site-functions/_lamina share/fish/vendor_completions.d/lamina.fish)
foreach(form path IN ZIP_LISTS forms paths)
  cmake_path(GET path PARENT_PATH directory)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/${directory})
  add_custom_command(OUTPUT ${path} COMMAND ${describe} ${form} ${path} VERBATIM
                     DEPENDS core cmake/describe.lua cmake/lamina.1.in ${command_line_sources})
  install(FILES ${PROJECT_BINARY_DIR}/${path} DESTINATION ${directory})
endforeach()
add_custom_target(descriptions ALL DEPENDS ${paths})

# ---- The prefix ----------------------------------------------------------------------------------------

# The module finds liblamina in lib/, or in a rock beside itself. A dependency outside the system's
# directories is found where it was linked.
set_target_properties(core PROPERTIES INSTALL_RPATH "$ORIGIN;$ORIGIN/../../..")
set_target_properties(lamina-host PROPERTIES INSTALL_RPATH "$ORIGIN")
set_target_properties(lamina lamina-host core PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)

function(install_for_lua programs sources modules)
  install(PROGRAMS ${PROJECT_BINARY_DIR}/bin/lamina ${PROJECT_BINARY_DIR}/bin/lamina-lua DESTINATION ${programs})
  install(DIRECTORY lua/lamina/ DESTINATION ${sources}/lamina)
  install(DIRECTORY policies/ DESTINATION ${sources}/lamina/policies)
  install(FILES cmake/main.lua bindings/lua/core.meta.lua bindings/lua/arrow.meta.lua bindings/sqlite/sql.meta.lua
          DESTINATION ${sources}/lamina)
  if(NOT SKBUILD) # For Parquet.
    install(DIRECTORY bindings/python/lamina DESTINATION ${sources}/lamina/python PATTERN __pycache__ EXCLUDE)
  endif()
  install(TARGETS core DESTINATION ${modules}/lamina)
endfunction()

install_for_lua(bin share/lua/5.4 lib/lua/5.4)

# A wheel has the prefix inside its package, without links, and a script for each program.
if(SKBUILD)
  install(TARGETS lamina lamina-host LIBRARY DESTINATION lib NAMELINK_SKIP)
  foreach(program lamina lamina-lua)
    install(PROGRAMS bindings/python/launcher.py DESTINATION ${SKBUILD_SCRIPTS_DIR} RENAME ${program})
  endforeach()
  return()
endif()

install(TARGETS lamina lamina-host DESTINATION lib)
install(FILES engine/include/lamina.h bindings/host/library/lamina_host.h DESTINATION include)
foreach(library lamina lamina-host)
  configure_file(cmake/${library}.pc.in ${library}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${library}.pc DESTINATION lib/pkgconfig)
endforeach()
install(DIRECTORY bindings/python/lamina DESTINATION lib/python PATTERN __pycache__ EXCLUDE)
install(FILES README.md LICENSE DESTINATION share/doc/lamina)
install(DIRECTORY docs examples policies DESTINATION share/doc/lamina USE_SOURCE_PERMISSIONS)
# The manual links to these as its reference.
install(FILES bindings/host/library/lamina_host.h DESTINATION share/doc/lamina/bindings/host/library)
install(FILES engine/include/lamina.h DESTINATION share/doc/lamina/engine/include)
install(FILES bindings/lua/core.meta.lua DESTINATION share/doc/lamina/bindings/lua)

# LuaRocks moves these three directories into its tree, and has no place for the rest of a prefix. The two
# copies of liblamina have one soname, so a process loads only one.
if(LAMINA_ROCK_DIRECTORY)
  install_for_lua(${LAMINA_ROCK_DIRECTORY}/bin ${LAMINA_ROCK_DIRECTORY}/lua ${LAMINA_ROCK_DIRECTORY}/lib)
  install(TARGETS lamina LIBRARY DESTINATION ${LAMINA_ROCK_DIRECTORY}/lib/lamina NAMELINK_SKIP)
endif()

set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_FILE_NAME lamina-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)
include(CPack)
