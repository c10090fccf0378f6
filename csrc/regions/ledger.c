#include "regions/ledger.h"

#include <stdlib.h>
#include <string.h>

typedef struct spare {
    cb_tally *tally;
    struct spare *next;
} spare;

cb_store cb_ledger;
static spare *spares;
static int spares_lock;

static cb_tally *take_spare(size_t name_bytes) {
    cb_lock(&spares_lock);
    spare **place = &spares;
    while (*place && !cb_record_holds(&(*place)->tally->head, name_bytes)) place = &(*place)->next;
    spare *found = *place;
    if (found) *place = found->next;
    cb_unlock(&spares_lock);
    cb_tally *tally = found ? found->tally : NULL;
    free(found);
    return tally;
}

cb_tally *cb_ledger_take(const char *name, size_t name_bytes) {
    cb_tally *tally = take_spare(name_bytes);
    if (tally)
        cb_record_set_text(&tally->head, name, name_bytes);
    else
        tally = cb_tally_new(&cb_ledger, name, name_bytes);
    if (tally) CB_STORE(tally->live, 1);
    return tally;
}

void cb_ledger_give_back(cb_tally *tally) {
    CB_STORE(tally->live, 0);
    cb_tally_clear(tally);
    spare *added = malloc(sizeof *added);
    if (!added) return;
    cb_lock(&spares_lock);
    *added = (spare){tally, spares};
    spares = added;
    cb_unlock(&spares_lock);
}

void cb_ledger_add_long_entry(cb_tally *tally, double ns) { cb_add_long_entry(&cb_ledger, tally, ns); }

void cb_ledger_forked(void) {
    cb_store_forked(&cb_ledger);
    spares = NULL;
    spares_lock = 0;
}

static size_t copy_record(const cb_record *record, char *out, size_t offset) {
    if (out) memcpy(out + offset, record, record->size_bytes);
    return offset + record->size_bytes;
}

size_t cb_tally_copy(const cb_tally *tally, char *out) {
    size_t size = copy_record(&tally->head, out, 0);
    for (int i = 0; i < CB_ROWS; i++)
        if (tally->rows[i]) size = copy_record(&tally->rows[i]->head, out, size);
    for (const cb_event_tally *event = tally->events; event; event = event->next)
        size = copy_record(&event->head, out, size);
    return size;
}
