/* Assertions of what only a bug in Lamina could break. Bad input and damaged bytes get a status instead.
 * They are live in every build: to stop is better than to store a wrong row. */
#ifndef LM_BASE_ASSERT_H
#define LM_BASE_ASSERT_H

_Noreturn void lm_assertion_failed(const char *condition, const char *file, int line);

#define lm_assert(condition)                                                                                 \
    (__builtin_expect(!(condition), 0) ? lm_assertion_failed(#condition, __FILE__, __LINE__) : (void)0)

#endif
