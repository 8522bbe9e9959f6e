/* What users may call things, and write about them. */
#ifndef LM_SCHEMA_NAMES_H
#define LM_SCHEMA_NAMES_H

#include "base/status.h"

#define LM_ROW_ID_NAME "ROW__ID"
#define LM_VERSION_ID_NAME "VERSION__ID"

/* Both ignore ASCII case, whatever the locale. */
int lm_name_compare(const char *left, const char *right);
bool lm_name_equal(const char *left, const char *right);

/* Exact, and NULL equals only NULL. */
bool lm_text_equal(const char *left, const char *right);

/* `what` is a noun for the message, such as "table". */
bool lm_check_name(const char *name, const char *what, lamina_status *status);
bool lm_check_note(const char *note, const char *what, lamina_status *status); /* Accepts NULL. */

#endif
