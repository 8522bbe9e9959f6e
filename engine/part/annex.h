/* An annex: the keys of one secondary index for the rows of one part. It is a part itself, with a key index
 * and no rows, whose positions are those of the part that it belongs to. So it can be added to a part at any
 * time, and does not depend on how a commit numbers the rows.
 *
 * An annex is named by a signature (schema/index.h), and not by its index. Whatever DDL has done since, an
 * annex that is found is right; one that is missing only costs time.
 *
 *   pending    on the shelf of whoever built it, and deleted with that
 *   recorded   found through its part, and deleted with that part's chunks or by a sweep */
#ifndef LM_PART_ANNEX_H
#define LM_PART_ANNEX_H

#include "part/part.h"

/* Sets `*runs` to the annex, held, or to NULL. The shelf may be NULL. */
bool lm_annex_find(lm_part *part, lm_bytes signature, const lm_annexes *shelf, lm_part **runs,
                   lamina_status *status);

/* Holds `runs`. */
bool lm_annexes_add(lm_annexes *shelf, const lm_part *part, lm_bytes signature, lm_part *runs,
                    lamina_status *status);

/* Does nothing if the part has a recorded annex with that signature, or if `runs` was built before this
 * process came to hold the database. */
bool lm_annex_record(lm_part *part, lm_bytes signature, lm_part *runs, lamina_status *status);

/* Deletes the recorded annexes whose signatures are not among the sized ones in `wanted`, once nobody reads
 * them. Only one thread may sweep a part at a time. */
bool lm_annexes_sweep(lm_part *part, lm_bytes wanted, lamina_status *status);

#endif
