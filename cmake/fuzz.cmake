# The libFuzzer targets of spec/fuzz, built into fuzz/ by clang whatever compiles the rest.
#   fuzzers       the programs, each with only the sources that it needs
#   long_fuzzers  also lamina.core with the whole engine, instrumented, for the targets that are Lua scripts

set(fuzz_includes engine engine/include bindings bindings/lua)
list(TRANSFORM fuzz_includes PREPEND ${PROJECT_SOURCE_DIR}/)
list(APPEND fuzz_includes ${LUA_INCLUDE_DIRS} ${ROCKSDB_INCLUDE_DIRS} ${GLIB_INCLUDE_DIRS})
list(TRANSFORM fuzz_includes PREPEND -I OUTPUT_VARIABLE fuzz_flags)
set(fuzz_sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
list(APPEND fuzz_flags -std=c11 -D_GNU_SOURCE -O0 -gline-tables-only -fPIC
     ${fuzz_sanitizers} -fsanitize=fuzzer-no-link)

file(GLOB_RECURSE fuzz_sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
     engine/*.c bindings/*.c spec/fuzz/*.c)
foreach(source IN LISTS fuzz_sources)
  set(object fuzz/objects/${source}.o)
  add_custom_command(OUTPUT ${object} DEPENDS ${source} DEPFILE ${object}.d VERBATIM
                     COMMAND ${CMAKE_C_COMPILER_LAUNCHER} clang ${fuzz_flags} -MD -MF ${object}.d
                             -c ${PROJECT_SOURCE_DIR}/${source} -o ${object})
endforeach()

# link_fuzzer(NAME PATTERN OPTION...): links the sources whose paths match.
function(link_fuzzer name pattern)
  set(objects ${fuzz_sources})
  list(FILTER objects INCLUDE REGEX ${pattern})
  list(TRANSFORM objects REPLACE ".+" "fuzz/objects/\\0.o")
  add_custom_command(OUTPUT fuzz/${name} DEPENDS ${objects} lamina_static VERBATIM
                     COMMAND clang ${fuzz_sanitizers} ${objects} ${ARGN} -o fuzz/${name})
endfunction()

# What these three call beyond their own sources comes from the ordinary build.
set(fuzz_libraries ${ROCKSDB_LINK_LIBRARIES} ${LZ4_LINK_LIBRARIES} ${GLIB_LINK_LIBRARIES})
set(fuzz_rest -fsanitize=fuzzer $<TARGET_FILE:lamina_static> ${fuzz_libraries})
set(fuzz_values "fuzz/entry|base/(buffer|cast|date|decimal|memory|place|real|text|type|utf8|value)")
set(fuzz_columns "column/(builder|chunk|dict|frames|kernels|seq|vector)")
set(fuzz_files "formats/text/(dialect|field|in|json|sample|scanner|sheet|spelling|survey|totals|units)")
link_fuzzer(part "${fuzz_values}|fuzz/part|${fuzz_columns}|part/(directory|row)|database/segment" ${fuzz_rest})
link_fuzzer(calls "fuzz/(entry|calls)|process/(line|receiving|server|upkeep)|txn/read_set|table/entry|schema_record" ${fuzz_rest} -lm)
link_fuzzer(text "${fuzz_values}|fuzz/text|${fuzz_files}" ${fuzz_rest})

link_fuzzer(script "fuzz/(entry|script)" -fsanitize=fuzzer -rdynamic ${LUA_LINK_LIBRARIES})
link_fuzzer(lamina/core.so "^(engine|bindings)/" -shared -Wl,-z,nodelete ${fuzz_libraries} ${SQLITE_LINK_LIBRARIES})

add_custom_target(fuzzers DEPENDS fuzz/part fuzz/calls fuzz/text fuzz/script)
add_custom_target(long_fuzzers DEPENDS fuzz/part fuzz/calls fuzz/text fuzz/script fuzz/lamina/core.so)

# Never built: it tells clang-tidy how to read the targets.
list(FILTER fuzz_sources INCLUDE REGEX ^spec/)
add_library(fuzz_lint OBJECT EXCLUDE_FROM_ALL ${fuzz_sources})
target_include_directories(fuzz_lint PRIVATE engine engine/include)
target_include_directories(fuzz_lint SYSTEM PRIVATE ${LUA_INCLUDE_DIRS})
