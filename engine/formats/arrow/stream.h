/* Column batches as an Arrow stream, wherever they come from. */
#ifndef LM_FORMATS_ARROW_STREAM_H
#define LM_FORMATS_ARROW_STREAM_H

#include "formats/arrow/batch.h"

/* The first member of a source's own state. */
typedef struct lm_arrow_reader lm_arrow_reader;
struct lm_arrow_reader {
    bool (*describe)(lm_arrow_reader *reader, struct ArrowSchema *schema, lamina_status *status);
    /* Runs before each batch, and replaces `rows` once all are given out. No rows are the end. */
    bool (*refill)(lm_arrow_reader *reader, lamina_status *status);
    void (*close)(lm_arrow_reader *reader);
    lm_column_batch rows; /* The source's last batch, */
    uint32_t given;       /* of which so many have been given out. */
    lamina_status status; /* A failure stays, because going on would skip rows. */
};

/* Releasing the stream closes the reader. */
struct ArrowArrayStream lm_arrow_stream(lm_arrow_reader *reader);

#endif
