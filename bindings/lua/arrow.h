/* Arrow streams as handles: `core.arrow`. */
#ifndef LB_ARROW_H
#define LB_ARROW_H

#include "handle.h"

#define LB_STREAM "lamina.core.stream" /* struct ArrowArrayStream, which may be released */

void lb_push_arrow(lua_State *L);

/* Pushes a handle on a stream that is still released, and returns the stream. `parent` is as for lb_new(). */
struct ArrowArrayStream *lb_new_stream(lua_State *L, int parent);

/* The stream of the handle at `index`, which has been filled. */
struct ArrowArrayStream *lb_check_stream(lua_State *L, int index);

_Noreturn void lb_raise_stream_error(lua_State *L, struct ArrowArrayStream *stream);

#endif
