/* The tallies of this process's Python regions. */
#ifndef CB_REGIONS_LEDGER_H
#define CB_REGIONS_LEDGER_H

#include "cyclebench/regions/cpu_time.h"

extern cb_store cb_ledger;

/* An empty live tally, or NULL when memory has run out. */
cb_tally *cb_ledger_take(const char *name, size_t name_bytes);

/* Voids a tally and keeps its memory for another name. */
void cb_ledger_give_back(cb_tally *tally);

/* cb_add_long_entry(), whose earlier readings are those of one source file. Through this, all regions share them. */
void cb_ledger_add_long_entry(cb_tally *tally, double ns);

/* In a forked child: forgets every tally, untouched. */
void cb_ledger_forked(void);

/* Copies a tally's records to `out`, unless that is NULL, and returns their size. */
size_t cb_tally_copy(const cb_tally *tally, char *out);

#endif
