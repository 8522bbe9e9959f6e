#include "measure.h"

#include "lamina.h"
#include "tokens.h"

#include <stdlib.h>

#define MOST_BYTES 16777216
#define MOST_NESTING 100
#define MOST_DEPTH 1000
#define MOST_PARTS 500
#define MOST_TABLES 64
#define MOST_TERMS 2000
#define MOST_PARAMETERS 32766
/* Each step of a MERGE repeats the conditions before it, so the work grows with the square of their number.
 */
#define MOST_WHENS 100
/* Far more than any valid statement has. The parsers give a better message for a shorter run. */
#define MOST_UNJOINED 10000

#define QUOTED(number) #number
#define TEXT(number) QUOTED(number)

#define TOO_LONG "a statement may have up to " TEXT(MOST_BYTES) " bytes"
#define TOO_NESTED "the statement is nested too deeply"
#define TOO_DEEP "too many operators in a chain: an expression has the maximum depth " TEXT(MOST_DEPTH)
#define TOO_MANY_PARTS "too many terms: a compound SELECT may have up to " TEXT(MOST_PARTS) " parts"
#define TOO_MANY_PARAMETERS "a statement may have up to " TEXT(MOST_PARAMETERS) " parameters"
#define TOO_MANY_WHENS "a MERGE may have up to " TEXT(MOST_WHENS) " WHEN clauses"

static const char UNJOINED[] =
    "syntax error: over " TEXT(MOST_UNJOINED) " tokens follow with no operator, comma or semicolon";

/* What commas separate. */
typedef enum {
    OUTLINE,    /* A statement before its first clause. */
    DEFINITION, /* CREATE or ALTER before any AS. */
    UNBOUNDED,
    ROWS,
    RESULTS,
    TABLES,
    TERMS,
    ARGUMENTS,
    TARGETS, /* The columns that a write names. */
    COLUMNS,
    PROPERTIES,
    LIST_KINDS
} list_kind;

static const struct {
    int most;
    const char *excess;
} list_limits[LIST_KINDS] = {
    [RESULTS] = {MOST_TERMS, "too many columns: a result may have up to " TEXT(MOST_TERMS)},
    [TABLES] = {MOST_TABLES, "a join may have up to " TEXT(MOST_TABLES) " tables"},
    [TERMS] = {MOST_TERMS, "too many terms: GROUP BY and ORDER BY may have up to " TEXT(MOST_TERMS)},
    [ARGUMENTS] = {MOST_TERMS, "too many arguments: a row may have up to " TEXT(
                                   MOST_TERMS) " values, and a function fewer"},
    [TARGETS] = {MOST_TERMS, "too many columns: a statement may write up to " TEXT(MOST_TERMS)},
    /* One of them can be the PRIMARY KEY. */
    [COLUMNS] = {LAMINA_MAX_COLUMNS + 1, "a table may have up to " TEXT(LAMINA_MAX_COLUMNS) " columns"},
    [PROPERTIES] = {LAMINA_MAX_PROPERTIES,
                    "a table may have up to " TEXT(LAMINA_MAX_PROPERTIES) " properties"},
};

/* The depth of an expression is the most operators that one of its operands is under. */
typedef struct {
    int waiting[LQ_PRECEDENCES]; /* The depth so far of each operator that lacks its right side, or 0. */
    int operand;                 /* The depth of the operand that is being read. */
    int open_betweens;
} expression;

/* The statement, a pair of parentheses, or a CASE. */
typedef struct {
    list_kind list;
    int commas;
    int compounds;
    int deepest; /* Of its finished expressions. */
    bool is_case;
    bool is_query;
    expression current;
} level;

typedef struct {
    level levels[MOST_NESTING + 1];
    level *top;
    lq_token_kind previous;
    bool after_operand;
    list_kind next_list; /* What a parenthesis would open here. */
    int prefixes;        /* Unary operators in a row. */
    int whens;
    int unjoined; /* Tokens since the last that joins two operands or parts. */
    const char *first_unjoined;
    long highest_parameter;
    const char *excess;
} measurer;

static void limit(measurer *self, long count, long most, const char *excess) {
    if (count > most) self->excess = excess;
}

static int larger(int a, int b) {
    return a > b ? a : b;
}

/* ---- Expressions ------------------------------------------------------------------------------- */

/* Gives the operand to the waiting operators that bind at least as tightly as `precedence`. */
static void reduce(expression *current, int precedence) {
    for (int tighter = LQ_PRECEDENCES - 1; tighter >= precedence; tighter--) {
        if (current->waiting[tighter] == 0) continue;
        current->operand = larger(current->waiting[tighter], current->operand + 1);
        current->waiting[tighter] = 0;
    }
}

static void end_expression(measurer *self) {
    level *top = self->top;
    reduce(&top->current, LQ_OR);
    limit(self, top->current.operand, MOST_DEPTH, TOO_DEEP);
    top->deepest = larger(top->deepest, top->current.operand);
    top->current = (expression){0};
}

static void add_operator(measurer *self, lq_precedence precedence) {
    expression *current = &self->top->current;
    if (precedence == LQ_AND && current->open_betweens > 0) {
        current->open_betweens--;
        reduce(current, LQ_EQUALITY + 1);
    } else {
        reduce(current, (int)precedence);
        current->waiting[precedence] = current->operand + 1;
        limit(self, current->waiting[precedence], MOST_DEPTH, TOO_DEEP);
    }
    current->operand = 0;
}

static void add_parameter(measurer *self, const lq_token *token) {
    bool is_numbered = *token->start == '?' && token->end > token->start + 1;
    long number = is_numbered ? strtol(token->start + 1, NULL, 10) : self->highest_parameter + 1;
    limit(self, number, MOST_PARAMETERS, TOO_MANY_PARAMETERS);
    if (number > self->highest_parameter) self->highest_parameter = number;
}

/* ---- Lists and levels -------------------------------------------------------------------------- */

static void start_list(measurer *self, list_kind list) {
    end_expression(self);
    self->top->list = list;
    self->top->commas = 0;
}

static void add_item(measurer *self) {
    level *top = self->top;
    end_expression(self);
    if (list_limits[top->list].most == 0) return;
    limit(self, ++top->commas + 1, list_limits[top->list].most, list_limits[top->list].excess);
}

static void open_level(measurer *self, list_kind list, bool is_case) {
    limit(self, self->top - self->levels + 1, MOST_NESTING, TOO_NESTED);
    if (self->excess == NULL) *++self->top = (level){.list = list, .is_case = is_case};
}

static void close_level(measurer *self) {
    if (self->top == self->levels) return;
    end_expression(self);
    const level *closed = self->top--;
    /* Whether a subquery adds to the depth depends on where it stands. */
    if (!closed->is_query) self->top->current.operand = larger(self->top->current.operand, closed->deepest);
}

/* Only a column called "case" leaves one open. */
static void close_cases(measurer *self) {
    while (self->top->is_case) close_level(self);
}

static list_kind list_after(const measurer *self, lq_token_kind kind) {
    bool starts_table =
        kind == LQ_TOKEN_FROM || kind == LQ_TOKEN_JOIN || kind == LQ_TOKEN_COMMA || kind == LQ_TOKEN_OPEN;
    if (kind == LQ_TOKEN_IN) return UNBOUNDED;
    if (kind == LQ_TOKEN_PROPERTIES) return PROPERTIES;
    if (kind == LQ_TOKEN_INSERT) return TARGETS; /* In a MERGE. */
    switch (self->top->list) {
    case OUTLINE:
        return TARGETS;
    case DEFINITION:
        return COLUMNS;
    case ROWS:
        return RESULTS;
    default:
        return self->top->list == TABLES && starts_table ? TABLES : ARGUMENTS;
    }
}

/* ---- Tokens ------------------------------------------------------------------------------------ */

/* In the dialect's own lists, any word can be a name. */
static bool is_name(const measurer *self, const lq_token *token) {
    if (self->previous == LQ_TOKEN_DOT || (token->can_be_name && !self->after_operand)) return true;
    lq_token_kind kind = token->kind;
    switch (self->top->list) {
    case DEFINITION:
        return kind != LQ_TOKEN_AS && kind != LQ_TOKEN_PROPERTIES;
    case COLUMNS:
    case PROPERTIES:
        return true;
    case TARGETS: { /* Unless the parentheses turn out to hold a query. */
        lq_token next = lq_read_token(token->end);
        return next.kind == LQ_TOKEN_COMMA || *next.start == '=';
    }
    default:
        return false;
    }
}

/* Returns what the token turned out to be. */
static lq_token_kind classify(const measurer *self, const lq_token *token) {
    lq_token_kind kind = token->kind;
    if (token->is_word && is_name(self, token)) return LQ_TOKEN_OPERAND;
    bool continues_is = kind == LQ_TOKEN_NOT || kind == LQ_TOKEN_DISTINCT || kind == LQ_TOKEN_FROM;
    if (self->previous == LQ_TOKEN_IS && continues_is) return LQ_TOKEN_IS;
    if (kind == LQ_TOKEN_WITH && self->previous != LQ_TOKEN_OPEN) return LQ_TOKEN_OPERAND;
    if (kind == LQ_TOKEN_END && !self->top->is_case) return LQ_TOKEN_OPERAND;
    /* Where an operand is due, a star is one. */
    if (*token->start == '*' && !self->after_operand) return LQ_TOKEN_OPERAND;
    return kind;
}

static void take_clause(measurer *self, lq_token_kind kind) {
    level *top = self->top;
    switch (kind) {
    case LQ_TOKEN_DEFINITION:
        if (top->list == OUTLINE) start_list(self, DEFINITION);
        break;
    case LQ_TOKEN_AS:
        if (top->list == DEFINITION) start_list(self, OUTLINE);
        break;
    case LQ_TOKEN_USING:
        if (top->list == OUTLINE) start_list(self, TABLES);
        break;
    case LQ_TOKEN_SELECT:
    case LQ_TOKEN_VALUES:
        top->is_query = true;
        start_list(self, kind == LQ_TOKEN_SELECT ? RESULTS : ROWS);
        break;
    case LQ_TOKEN_FROM:
        start_list(self, TABLES);
        break;
    case LQ_TOKEN_JOIN:
        if (top->list != TABLES) start_list(self, TABLES);
        add_item(self);
        break;
    case LQ_TOKEN_BY:
        start_list(self, TERMS);
        break;
    case LQ_TOKEN_SET:
        start_list(self, TARGETS);
        break;
    case LQ_TOKEN_COMPOUND:
        limit(self, ++top->compounds + 1, MOST_PARTS, TOO_MANY_PARTS);
        break;
    case LQ_TOKEN_WHEN:
        if (top == self->levels) limit(self, ++self->whens, MOST_WHENS, TOO_MANY_WHENS);
        start_list(self, UNBOUNDED);
        break;
    case LQ_TOKEN_WITH:
    case LQ_TOKEN_FILTER:
        start_list(self, UNBOUNDED);
        break;
    default:
        break;
    }
    end_expression(self);
}

/* Returns whether an operand ends with the token. */
static bool take(measurer *self, lq_token_kind kind, const lq_token *token) {
    switch (kind) {
    case LQ_TOKEN_PARAMETER:
        add_parameter(self, token);
        return true;
    case LQ_TOKEN_OPERAND:
    case LQ_TOKEN_PROPERTIES:
    case LQ_TOKEN_INSERT:
        return true;
    case LQ_TOKEN_DOT:
    case LQ_TOKEN_DISTINCT:
        return false;
    case LQ_TOKEN_NOT:
        return self->after_operand; /* Then it is part of the operator that follows. */
    case LQ_TOKEN_OPERATOR:
    case LQ_TOKEN_POSTFIX:
    case LQ_TOKEN_BETWEEN:
    case LQ_TOKEN_IN:
    case LQ_TOKEN_IS:
        if (self->after_operand) add_operator(self, token->precedence);
        if (kind == LQ_TOKEN_BETWEEN) self->top->current.open_betweens++;
        return kind == LQ_TOKEN_POSTFIX;
    case LQ_TOKEN_OPEN:
        open_level(self, self->next_list, false);
        return false;
    case LQ_TOKEN_CASE:
        open_level(self, UNBOUNDED, true);
        return false;
    case LQ_TOKEN_CLOSE:
        close_cases(self);
        close_level(self);
        return true;
    case LQ_TOKEN_END:
        close_level(self);
        return true;
    case LQ_TOKEN_COMMA:
        close_cases(self);
        add_item(self);
        return false;
    default:
        take_clause(self, kind);
        return false;
    }
}

static bool joins(lq_token_kind kind) {
    switch (kind) {
    case LQ_TOKEN_OPERATOR:
    case LQ_TOKEN_POSTFIX:
    case LQ_TOKEN_BETWEEN:
    case LQ_TOKEN_IN:
    case LQ_TOKEN_IS:
    case LQ_TOKEN_COMMA:
    case LQ_TOKEN_WHEN:
    case LQ_TOKEN_JOIN:
    case LQ_TOKEN_COMPOUND:
        return true;
    default:
        return false;
    }
}

static void count_unjoined(measurer *self, lq_token_kind kind, const lq_token *token) {
    if (self->after_operand && joins(kind)) self->unjoined = 0;
    if (self->unjoined == 0) self->first_unjoined = token->start;
    limit(self, ++self->unjoined, MOST_UNJOINED, UNJOINED);
}

static void measure_token(measurer *self, const lq_token *token) {
    lq_token_kind kind = classify(self, token);
    bool is_prefix = !self->after_operand && (kind == LQ_TOKEN_OPERATOR || kind == LQ_TOKEN_NOT);
    self->prefixes = is_prefix ? self->prefixes + 1 : 0;
    limit(self, self->prefixes, MOST_NESTING, TOO_NESTED);
    count_unjoined(self, kind, token);
    self->after_operand = take(self, kind, token);
    self->next_list = list_after(self, kind);
    self->previous = kind;
}

lq_measurement lq_measure_statement(const char *text) {
    measurer self = {.previous = LQ_TOKEN_STOP, .next_list = TARGETS};
    self.top = self.levels;
    lq_measurement result = {0};
    lq_token token = lq_read_token(text);
    /* It reads on after an excess, since the size is the first thing to put right. */
    for (; token.kind != LQ_TOKEN_STOP && token.start - text <= MOST_BYTES;
         token = lq_read_token(token.end)) {
        if (self.excess != NULL) continue;
        measure_token(&self, &token);
        result.has_parameters |= token.kind == LQ_TOKEN_PARAMETER;
        result.excess_offset = (size_t)(token.start - text);
    }
    if (self.excess == NULL) end_expression(&self);
    result.size = (size_t)(token.start - text);
    if (result.size > MOST_BYTES) return (lq_measurement){.size = result.size, .excess = TOO_LONG};
    result.excess = self.excess;
    result.is_syntax_error = self.excess == UNJOINED;
    if (result.is_syntax_error) result.excess_offset = (size_t)(self.first_unjoined - text);
    return result;
}
