/* The inner loops, each in a portable and an AVX2 form, chosen once at run time. */
#ifndef LM_COLUMN_KERNELS_H
#define LM_COLUMN_KERNELS_H

/* "avx2" or "portable". */
const char *lm_kernels_name(void);

#endif
