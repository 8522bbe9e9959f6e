# Instruments every target, and makes the launchers load the sanitizer's runtime into the stock interpreter.
if(LAMINA_SANITIZER STREQUAL "address")
  set(sanitizer_flags -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
  set(sanitizer_runtime libasan.so)
  add_compile_definitions(LAMINA_FAULT_POINTS) # See engine/base/fault.h.
elseif(LAMINA_SANITIZER STREQUAL "thread")
  set(sanitizer_flags -fsanitize=thread)
  set(sanitizer_runtime libtsan.so)
else()
  message(FATAL_ERROR "LAMINA_SANITIZER is '${LAMINA_SANITIZER}'; expected address or thread")
endif()

add_library(sanitizer_shim MODULE cmake/sanitizer_shim.c)
set_target_properties(sanitizer_shim PROPERTIES LIBRARY_OUTPUT_DIRECTORY lib)

if(LAMINA_SANITIZER STREQUAL "address")
  foreach(function malloc calloc realloc reallocarray strdup vasprintf)
    target_link_options(allocator INTERFACE LINKER:--wrap=${function})
  endforeach()
  link_libraries(allocator)
endif()

add_compile_options(-O1 -g1 -fno-omit-frame-pointer ${sanitizer_flags})
add_link_options(${sanitizer_flags})

execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=${sanitizer_runtime}
                OUTPUT_VARIABLE runtime_path OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)

# The runtime looks for the C++ library only once, at start-up, and RocksDB would bring it in too late.
set(preloaded ${runtime_path} libstdc++.so.6 ${PROJECT_BINARY_DIR}/lib/libsanitizer_shim.so)
list(JOIN preloaded ":" preloaded)
set(LAMINA_INTERPRETER "env LD_PRELOAD=\"${preloaded}\${LD_PRELOAD:+:$LD_PRELOAD}\" ${LAMINA_INTERPRETER}")
