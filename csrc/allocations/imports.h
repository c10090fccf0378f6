/* Sends every loaded library's calls of some functions elsewhere, by rewriting its table of imports. */
#ifndef CB_IMPORTS_H
#define CB_IMPORTS_H

typedef struct {
    const char *name;
    void *replacement;
} cb_import;

/* `imports` ends with a null name. The library that holds this code is left alone, so it still reaches the originals.
 * Returns 0, or -1 with errno set and nothing changed. */
int cb_replace_imports(const cb_import *imports);
void cb_restore_imports(void);

#endif
