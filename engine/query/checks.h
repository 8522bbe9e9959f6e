/* Runs the checks of tables. A program is a boolean lamina_expr, stored in prefix order. Each count and index
 * is 8 big-endian bytes, and text comes after its size.
 *
 *   node      its kind (1 byte), its type (kind, precision and scale, a byte each), and then for
 *   0 NULL    nothing
 *   1 value   its text, or its bytes if it is a binary
 *   2 column  its index among the check's columns
 *   3 cast    the lamina_cast_mode (1 byte), a node
 *   4 call    the function's name, the count of its arguments, a node for each
 *   5 other   the name and the body of a lamina_provided_call, the count of its arguments, a node for each
 *
 * So the names and meanings of the functions in lamina_query.h are part of the format. */
#ifndef LM_QUERY_CHECKS_H
#define LM_QUERY_CHECKS_H

#include "table/rules.h"

extern const lm_evaluator lm_check_evaluator;

#endif
