/* The FORMAT file, which marks a directory as a database. It holds this prefix, the format and a line end. */
#ifndef LM_STORE_FORMAT_H
#define LM_STORE_FORMAT_H

#include "base/status.h"

#define LM_FORMAT_PREFIX "lamina "

/* Writes and syncs it in place, because other processes hold locks on it. */
bool lm_format_file_write(const char *root, unsigned format, lamina_status *status);

#endif
