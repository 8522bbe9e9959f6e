/* Cuts SQL into tokens without keeping any, and tells apart those that give a statement its structure. */
#ifndef LQ_TOKENS_H
#define LQ_TOKENS_H

#include <stdbool.h>
#include <stddef.h>

/* How tightly a binary operator binds. */
typedef enum {
    LQ_OR,
    LQ_AND,
    LQ_EQUALITY,
    LQ_ORDERING,
    LQ_BITWISE,
    LQ_SUM,
    LQ_PRODUCT,
    LQ_CONCATENATION,
    LQ_COLLATION,
    LQ_PRECEDENCES
} lq_precedence;

typedef enum {
    LQ_TOKEN_STOP,    /* A semicolon, a NUL, or a quote or comment that is never closed. */
    LQ_TOKEN_OPERAND, /* A literal, a name, or a word that is none of those below. */
    LQ_TOKEN_PARAMETER,
    LQ_TOKEN_OPEN,
    LQ_TOKEN_CLOSE,
    LQ_TOKEN_COMMA,
    LQ_TOKEN_DOT,
    LQ_TOKEN_OPERATOR,
    LQ_TOKEN_POSTFIX,
    LQ_TOKEN_SEPARATOR, /* Any other keyword that ends an expression. */
    LQ_TOKEN_COMPOUND,
    LQ_TOKEN_DEFINITION, /* CREATE or ALTER. */
    LQ_TOKEN_FILTER,     /* Starts a clause that is no list. */
    LQ_TOKEN_AS,
    LQ_TOKEN_BETWEEN,
    LQ_TOKEN_BY,
    LQ_TOKEN_CASE,
    LQ_TOKEN_END,
    LQ_TOKEN_FROM,
    LQ_TOKEN_IN,
    LQ_TOKEN_INSERT,
    LQ_TOKEN_IS,
    LQ_TOKEN_JOIN,
    LQ_TOKEN_NOT,
    LQ_TOKEN_DISTINCT,
    LQ_TOKEN_PROPERTIES,
    LQ_TOKEN_SELECT,
    LQ_TOKEN_SET,
    LQ_TOKEN_USING,
    LQ_TOKEN_VALUES,
    LQ_TOKEN_WHEN,
    LQ_TOKEN_WITH,
} lq_token_kind;

typedef struct {
    lq_token_kind kind;
    lq_precedence precedence; /* Of an operator. */
    bool is_word;
    bool can_be_name; /* A keyword that is only one after an operand. */
    const char *start;
    const char *end;
} lq_token;

/* The first token in `text`, which ends with a NUL. */
lq_token lq_read_token(const char *text);

#endif
