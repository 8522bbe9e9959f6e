/* The whole of Lamina for a program without Lua: SQL, retries, policies and background work.
 *
 * A host is a Lua state of its own that has opened a database with the Lua library, so every call behaves as
 * docs/lua.md says. The rules at the top of lamina.h hold here too, but for threads: one thread at a time
 * uses a host and the streams of its queries. Hosts on one directory share an engine. */
#ifndef LAMINA_HOST_H
#define LAMINA_HOST_H

#include "lamina.h"

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

typedef struct lamina_host lamina_host;

/* `options` are those of lamina.open(), written as the inside of a Lua table, such as "sync = false"; or
 * NULL. With "attach = true" among them, the call is lamina.attach(). */
lamina_code lamina_host_open(const char *path, const char *options, lamina_host **host,
                             lamina_status *status);

/* Rolls back what is not committed. Release the streams of its queries first. */
void lamina_host_close(lamina_host *host);

/* Runs statements, with one value for each `?`. BEGIN opens a transaction that later calls join. `commit`
 * may be NULL; it describes the last commit, and is zeroed if there was none. */
lamina_code lamina_host_exec(lamina_host *host, const char *sql, const lamina_value *parameters, size_t count,
                             lamina_commit_info *commit, lamina_status *status);

/* Runs one statement. The rows of a query come as a stream like that of lamina_scan_arrow(), with the query's
 * types. Any other statement leaves `rows` released. */
lamina_code lamina_host_query(lamina_host *host, const char *sql, const lamina_value *parameters,
                              size_t count, struct ArrowArrayStream *rows, lamina_status *status);

/* One piece of the Arrow data for a write. */
typedef struct {
    struct ArrowArrayStream stream; /* The host releases it. To fail, leave it released. */
    const char *label; /* What messages call the piece, or NULL. It lasts until the next piece. */
    bool is_last;
} lamina_host_piece;

/* What a call reads or gives beside its arguments and its result. Zero is right for most calls. */
typedef struct {
    /* Fills the zeroed `piece`. A write asks for its pieces in order, and starts from 0 again after a
     * conflict. The columns of piece 0 are those of a new table. It must not use the host. */
    void (*open_piece)(void *context, size_t index, lamina_host_piece *piece);
    void *context;
    struct ArrowArrayStream *rows; /* Filled by a call that gives rows. */
    /* Called now and then by a load or an export, with Lua's `progress` as JSON. Returning false cancels the
     * call. It must not use the host. */
    bool (*progress)(void *context, const char *json);
} lamina_host_data;

/* Makes any call of the Lua library, such as "clean", or "t:history" for that of the table that the first
 * argument names. docs/c.md lists the calls that take or give Arrow data.
 *
 * `arguments` are Lua's too, such as "'items', { limit = 5 }", where `null` is lamina.null. They are code, so
 * escape every byte of other people's text that is not a letter or digit, as \xNN. `data` may be NULL. So may
 * `result`, which is otherwise set to JSON that lasts until the next call on the host. */
lamina_code lamina_host_call(lamina_host *host, const char *call, const char *arguments,
                             const lamina_host_data *data, const char **result, lamina_status *status);

/* Describes the failure of a stream that Lamina has made. Returns LAMINA_OK if it has had none. */
lamina_code lamina_stream_status(struct ArrowArrayStream *stream, lamina_status *status);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
