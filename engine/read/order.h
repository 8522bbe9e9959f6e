/* Opening a scan in an order. */
#ifndef LM_READ_ORDER_H
#define LM_READ_ORDER_H

#include "read/handles.h"

/* Sets up `sorted`, in a scan that has its table and columns. */
bool lm_scan_order(lamina_scan *scan, const lamina_filter *filter, const lamina_order *order,
                   lamina_status *status);

#endif
