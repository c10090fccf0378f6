#include "allocations/imports.h"

#include "profile/supported.h"

#if CB_CAN_OBSERVE
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MAX_SLOTS = 1 << 14, MAX_IMPORTS = 16 };

typedef struct {
    void **place, *original, *replacement;
    bool is_read_only;
} slot;

static slot slots[MAX_SLOTS];
static size_t slot_count;
static void *originals[MAX_IMPORTS];

static int write_slot(const slot *each, void *value) {
    size_t page_bytes = (size_t)getpagesize();
    void *page = (void *)((uintptr_t)each->place / page_bytes * page_bytes);
    if (each->is_read_only && mprotect(page, page_bytes, PROT_READ | PROT_WRITE)) return -1;
    *each->place = value;
    return each->is_read_only ? mprotect(page, page_bytes, PROT_READ) : 0;
}

static const ElfW(Phdr) *segment_at(const struct dl_phdr_info *object, uint32_t type, uintptr_t address) {
    for (const ElfW(Phdr) *part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum; part++)
        if (part->p_type == type && (!address || address - object->dlpi_addr - part->p_vaddr < part->p_memsz)) return part;
    return NULL;
}

/* The loader protects only the whole pages of that segment. */
static bool is_read_only(const struct dl_phdr_info *object, uintptr_t address) {
    return segment_at(object, PT_GNU_RELRO, address) &&
           segment_at(object, PT_GNU_RELRO, address | ((uintptr_t)getpagesize() - 1));
}

static uintptr_t dynamic_value(const struct dl_phdr_info *object, ElfW(Sxword) tag) {
    const ElfW(Phdr) *part = segment_at(object, PT_DYNAMIC, 0);
    for (const ElfW(Dyn) *entry = part ? (void *)(object->dlpi_addr + part->p_vaddr) : NULL; entry && entry->d_tag; entry++)
        if (entry->d_tag == tag) return entry->d_un.d_val;
    return 0;
}

/* glibc makes these addresses absolute, and other loaders do not. */
static void *dynamic_table(const struct dl_phdr_info *object, ElfW(Sxword) tag) {
    uintptr_t address = dynamic_value(object, tag);
    return (void *)(address && address < object->dlpi_addr ? object->dlpi_addr + address : address);
}

static int replace_in_table(const struct dl_phdr_info *object, const cb_import *imports, bool for_calls) {
    const ElfW(Rela) *table = dynamic_table(object, for_calls ? DT_JMPREL : DT_RELA);
    const ElfW(Sym) *symbols = dynamic_table(object, DT_SYMTAB);
    const char *names = dynamic_table(object, DT_STRTAB);
    size_t count = table ? dynamic_value(object, for_calls ? DT_PLTRELSZ : DT_RELASZ) / sizeof *table : 0;
    for (const ElfW(Rela) *entry = table; count--; entry++) {
        size_t symbol = ELF64_R_SYM(entry->r_info);
        for (size_t i = 0; symbol && imports[i].name; i++) {
            if (strcmp(names + symbols[symbol].st_name, imports[i].name)) continue;
            uintptr_t address = object->dlpi_addr + entry->r_offset;
            const ElfW(Phdr) *part = segment_at(object, PT_LOAD, address);
            slot found = {(void **)address, *(void **)address, imports[i].replacement, is_read_only(object, address)};
            /* Any other pointer is a variable, which the program may have set to an allocator of its own. */
            if (!part || !(part->p_flags & PF_W) || (!for_calls && found.original != originals[i])) continue;
            if (slot_count == MAX_SLOTS) return errno = ENOMEM, -1;
            if (write_slot(&found, found.replacement)) return -1;
            slots[slot_count++] = found;
        }
    }
    return 0;
}

static int replace_in(struct dl_phdr_info *object, size_t size, void *imports) {
    (void)size;
    if (segment_at(object, PT_LOAD, (uintptr_t)slots)) return 0;
    return replace_in_table(object, imports, true) || replace_in_table(object, imports, false);
}

int cb_replace_imports(const cb_import *imports) {
    for (size_t i = 0; imports[i].name && i < MAX_IMPORTS; i++) originals[i] = dlsym(RTLD_DEFAULT, imports[i].name);
    if (!dl_iterate_phdr(replace_in, (void *)imports)) return 0;
    int error = errno;
    cb_restore_imports();
    return errno = error, -1;
}

/* Library by library, since one may have been unloaded meanwhile. */
static int restore_in(struct dl_phdr_info *object, size_t size, void *unused) {
    (void)size, (void)unused;
    for (const slot *each = slots; each < slots + slot_count; each++)
        if (segment_at(object, PT_LOAD, (uintptr_t)each->place) && *each->place == each->replacement)
            write_slot(each, each->original);
    return 0;
}

void cb_restore_imports(void) {
    dl_iterate_phdr(restore_in, NULL);
    slot_count = 0;
}
#endif
