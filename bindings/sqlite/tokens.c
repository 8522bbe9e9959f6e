#include "tokens.h"

#include <sqlite3.h>
#include <stdlib.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

typedef struct {
    const char *text;
    lq_token_kind kind;
    lq_precedence precedence;
    bool can_be_name;
} keyword;

/* In alphabetical order. */
static const keyword keywords[] = {
    {"ALTER", .kind = LQ_TOKEN_DEFINITION},
    {"AND", .kind = LQ_TOKEN_OPERATOR, .precedence = LQ_AND},
    {"AS", .kind = LQ_TOKEN_AS},
    {"BETWEEN", .kind = LQ_TOKEN_BETWEEN, .precedence = LQ_EQUALITY},
    {"BY", .kind = LQ_TOKEN_BY, .can_be_name = true},
    {"CASE", .kind = LQ_TOKEN_CASE},
    {"COLLATE", .kind = LQ_TOKEN_OPERATOR, .precedence = LQ_COLLATION},
    {"CREATE", .kind = LQ_TOKEN_DEFINITION},
    {"DISTINCT", .kind = LQ_TOKEN_DISTINCT},
    {"ELSE", .kind = LQ_TOKEN_SEPARATOR},
    {"END", .kind = LQ_TOKEN_END, .can_be_name = true},
    {"EXCEPT", .kind = LQ_TOKEN_COMPOUND},
    {"FROM", .kind = LQ_TOKEN_FROM},
    {"GLOB", .kind = LQ_TOKEN_OPERATOR, .precedence = LQ_EQUALITY, .can_be_name = true},
    {"HAVING", .kind = LQ_TOKEN_FILTER},
    {"IN", .kind = LQ_TOKEN_IN, .precedence = LQ_EQUALITY},
    {"INSERT", .kind = LQ_TOKEN_INSERT},
    {"INTERSECT", .kind = LQ_TOKEN_COMPOUND},
    {"IS", .kind = LQ_TOKEN_IS, .precedence = LQ_EQUALITY},
    {"ISNULL", .kind = LQ_TOKEN_POSTFIX, .precedence = LQ_EQUALITY},
    {"JOIN", .kind = LQ_TOKEN_JOIN},
    {"LIKE", .kind = LQ_TOKEN_OPERATOR, .precedence = LQ_EQUALITY, .can_be_name = true},
    {"LIMIT", .kind = LQ_TOKEN_FILTER},
    {"MATCH", .kind = LQ_TOKEN_OPERATOR, .precedence = LQ_EQUALITY, .can_be_name = true},
    {"NOT", .kind = LQ_TOKEN_NOT},
    {"NOTNULL", .kind = LQ_TOKEN_POSTFIX, .precedence = LQ_EQUALITY},
    {"OFFSET", .kind = LQ_TOKEN_SEPARATOR, .can_be_name = true},
    {"ON", .kind = LQ_TOKEN_SEPARATOR},
    {"OR", .kind = LQ_TOKEN_OPERATOR, .precedence = LQ_OR},
    {"REGEXP", .kind = LQ_TOKEN_OPERATOR, .precedence = LQ_EQUALITY, .can_be_name = true},
    {"SELECT", .kind = LQ_TOKEN_SELECT},
    {"SET", .kind = LQ_TOKEN_SET},
    {"TBLPROPERTIES", .kind = LQ_TOKEN_PROPERTIES},
    {"THEN", .kind = LQ_TOKEN_SEPARATOR},
    {"UNION", .kind = LQ_TOKEN_COMPOUND},
    {"USING", .kind = LQ_TOKEN_USING},
    {"VALUES", .kind = LQ_TOKEN_VALUES},
    {"WHEN", .kind = LQ_TOKEN_WHEN},
    {"WHERE", .kind = LQ_TOKEN_FILTER},
    {"WINDOW", .kind = LQ_TOKEN_FILTER, .can_be_name = true},
    {"WITH", .kind = LQ_TOKEN_WITH},
};

static bool is_digit(char character) {
    return character >= '0' && character <= '9';
}

static bool is_letter(char character) {
    bool is_ascii_letter = (character >= 'a' && character <= 'z') || (character >= 'A' && character <= 'Z');
    return is_ascii_letter || character == '_' || (unsigned char)character >= 0x80;
}

static const char *skip_word(const char *text) {
    while (is_letter(*text) || is_digit(*text) || *text == '$') text++;
    return text;
}

static const char *skip_digits(const char *text) {
    while (is_digit(*text)) text++;
    return text;
}

static const char *skip_number(const char *text) {
    text = skip_digits(text);
    if (*text == '.') text = skip_digits(text + 1);
    bool has_signed_exponent = (*text == 'e' || *text == 'E') && (text[1] == '+' || text[1] == '-');
    return skip_word(has_signed_exponent ? text + 2 : text);
}

/* Stops at a comment that is never closed. */
static const char *skip_space(const char *text) {
    for (;;) {
        if (*text == ' ' || (*text >= '\t' && *text <= '\r')) {
            text++;
        } else if (*text == BYTE_ORDER_MARK[0] && strncmp(text, BYTE_ORDER_MARK, 3) == 0) {
            text += 3;
        } else if (text[0] == '-' && text[1] == '-') {
            text += strcspn(text, "\n");
        } else if (text[0] == '/' && text[1] == '*') {
            const char *end = strstr(text + 2, "*/");
            if (end == NULL) return text;
            text = end + 2;
        } else {
            return text;
        }
    }
}

static lq_token token(lq_token_kind kind, const char *start, const char *end) {
    return (lq_token){.kind = kind, .start = start, .end = end};
}

static lq_token operator_token(lq_precedence precedence, const char *start, size_t size) {
    return (lq_token){LQ_TOKEN_OPERATOR, precedence, .start = start, .end = start + size};
}

static int compare_with_keyword(const void *word, const void *entry) {
    const lq_token *sought = word;
    const char *text = ((const keyword *)entry)->text;
    int size = (int)(sought->end - sought->start);
    int order = sqlite3_strnicmp(sought->start, text, size);
    return order != 0 ? order : -text[size];
}

static lq_token read_word(const char *start) {
    lq_token word = token(LQ_TOKEN_OPERAND, start, skip_word(start));
    size_t size = (size_t)(word.end - start);
    word.is_word = true;
    if (size < strlen("AS") || size > strlen("TBLPROPERTIES")) return word;
    const keyword *found =
        bsearch(&word, keywords, sizeof keywords / sizeof *keywords, sizeof *keywords, compare_with_keyword);
    if (found == NULL) return word;
    word.kind = found->kind;
    word.precedence = found->precedence;
    word.can_be_name = found->can_be_name;
    return word;
}

static lq_token read_quoted(const char *start) {
    const char *closing = strchr(start + 1, *start == '[' ? ']' : *start);
    while (*start != '[' && closing != NULL && closing[1] == *start) closing = strchr(closing + 2, *start);
    return closing != NULL ? token(LQ_TOKEN_OPERAND, start, closing + 1) : token(LQ_TOKEN_STOP, start, start);
}

static lq_token read_symbol(const char *start) {
    char next = start[1];
    switch (*start) {
    case '(':
        return token(LQ_TOKEN_OPEN, start, start + 1);
    case ')':
        return token(LQ_TOKEN_CLOSE, start, start + 1);
    case ',':
        return token(LQ_TOKEN_COMMA, start, start + 1);
    case '.':
        return token(LQ_TOKEN_DOT, start, start + 1);
    case '?':
        return token(LQ_TOKEN_PARAMETER, start, skip_digits(start + 1));
    case ':':
    case '@':
    case '$':
    case '#':
        return token(LQ_TOKEN_PARAMETER, start, skip_word(start + 1));
    case '\'':
    case '"':
    case '`':
    case '[':
        return read_quoted(start);
    case '=':
    case '!':
        return operator_token(LQ_EQUALITY, start, next == '=' ? 2 : 1);
    case '<':
    case '>':
        if (next == *start) return operator_token(LQ_BITWISE, start, 2);
        if (next == '>') return operator_token(LQ_EQUALITY, start, 2);
        return operator_token(LQ_ORDERING, start, next == '=' ? 2 : 1);
    case '|':
        return next == '|' ? operator_token(LQ_CONCATENATION, start, 2)
                           : operator_token(LQ_BITWISE, start, 1);
    case '&':
    case '~':
        return operator_token(LQ_BITWISE, start, 1);
    case '-':
        if (next == '>') return operator_token(LQ_CONCATENATION, start, start[2] == '>' ? 3 : 2);
        return operator_token(LQ_SUM, start, 1);
    case '+':
        return operator_token(LQ_SUM, start, 1);
    case '/':
        return next == '*' ? token(LQ_TOKEN_STOP, start, start) : operator_token(LQ_PRODUCT, start, 1);
    case '*':
    case '%':
        return operator_token(LQ_PRODUCT, start, 1);
    default:
        return token(LQ_TOKEN_OPERAND, start, start + 1);
    }
}

lq_token lq_read_token(const char *text) {
    const char *start = skip_space(text);
    if (*start == '\0' || *start == ';') return token(LQ_TOKEN_STOP, start, start);
    if (is_letter(*start)) return read_word(start);
    if (is_digit(*start) || (*start == '.' && is_digit(start[1]))) {
        return token(LQ_TOKEN_OPERAND, start, skip_number(start));
    }
    return read_symbol(start);
}
