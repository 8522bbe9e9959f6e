/* Rows as lines of CSV, TSV and JSON. */
#ifndef LM_FORMATS_TEXT_RENDER_H
#define LM_FORMATS_TEXT_RENDER_H

#include "base/buffer.h"

typedef struct {
    char delimiter;
    bool spreadsheet;
} lm_render_style;

/* Both append a line that a load reads back as the same, unless it is for a spreadsheet. `names` are strings.
 */
void lm_render_header(lm_buffer *out, lm_render_style style, const lamina_value *names, size_t width);
void lm_render_delimited(lm_buffer *out, lm_render_style style, const lamina_value *names,
                         const lamina_value *row, size_t width);

/* Appends an object on one line. The values that `are_json` stand in it as they are. */
void lm_render_json(lm_buffer *out, const lamina_value *names, const bool *are_json, const lamina_value *row,
                    size_t width);

#endif
