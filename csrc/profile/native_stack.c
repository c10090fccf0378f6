#include "profile/native_stack.h"

#include "profile/supported.h"

#if CB_CAN_OBSERVE
#include <dlfcn.h>
#include <link.h>
#include <unwind.h>

/* The C library keeps the hidden parts of its mutex functions beside them. */
enum { NEAR_BYTES = 4096 };

static struct {
    __typeof__(&_Unwind_Backtrace) backtrace;
    __typeof__(&_Unwind_GetIP) get_ip;
    __typeof__(&_Unwind_GetCFA) get_cfa;
    void *(*enclosing)(void *);
    uintptr_t start, size; /* of its own code */
    uintptr_t lock, unlock;
} unwinder;

typedef struct {
    uintptr_t pc, outer;
    uint64_t *addresses;
    size_t count, room;
} walk;

static _Unwind_Reason_Code visit(struct _Unwind_Context *context, void *data) {
    walk *self = data;
    uintptr_t address = unwinder.get_ip(context);
    if (!self->count && address != self->pc) return _URC_NO_REASON; /* still in the handler */
    if (!address || self->count == self->room || (self->count && unwinder.get_cfa(context) > self->outer))
        return _URC_END_OF_STACK;
    /* A return address may already belong to the next line, or the next function. */
    self->addresses[self->count] = address - (self->count > 0);
    self->count++;
    return _URC_NO_REASON;
}

static int find_own_code(struct dl_phdr_info *object, size_t size, void *data) {
    (void)size, (void)data;
    for (const ElfW(Phdr) *part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum; part++) {
        unwinder.start = object->dlpi_addr + part->p_vaddr;
        unwinder.size = part->p_memsz;
        if (part->p_type == PT_LOAD && (uintptr_t)unwinder.backtrace - unwinder.start < unwinder.size) return 1;
    }
    return 0;
}

void cb_unwinder_load(void) {
    void *library = unwinder.backtrace ? NULL : dlopen("libgcc_s.so.1", RTLD_NOW);
    if (!library) return;
    unwinder.backtrace = dlsym(library, "_Unwind_Backtrace");
    unwinder.get_ip = dlsym(library, "_Unwind_GetIP");
    unwinder.get_cfa = dlsym(library, "_Unwind_GetCFA");
    unwinder.enclosing = dlsym(library, "_Unwind_FindEnclosingFunction");
    unwinder.lock = (uintptr_t)dlsym(RTLD_DEFAULT, "pthread_mutex_lock");
    unwinder.unlock = (uintptr_t)dlsym(RTLD_DEFAULT, "pthread_mutex_unlock");
    dl_iterate_phdr(find_own_code, NULL);
    unwinder.backtrace(visit, &(walk){0}); /* Its first call sets it up, which a handler must not do. */
}

/* An unwinder built for glibc before 2.35 takes the loader's lock, and would wait for ever if that were half taken. */
static int is_locking(uintptr_t pc) {
    return pc - unwinder.lock + NEAR_BYTES < 2 * NEAR_BYTES || pc - unwinder.unlock + NEAR_BYTES < 2 * NEAR_BYTES;
}

size_t cb_native_stack(uintptr_t pc, uintptr_t outer, uint64_t *addresses, size_t room) {
    walk self = {pc, outer, addresses, 0, room};
    /* While it throws an exception, the unwinder holds locks and rewrites the stack. */
    if (unwinder.backtrace && pc - unwinder.start >= unwinder.size && !is_locking(pc)) unwinder.backtrace(visit, &self);
    addresses[0] = pc;
    return self.count ? self.count : 1;
}

uintptr_t cb_function_start(uintptr_t address) {
    return unwinder.enclosing ? (uintptr_t)unwinder.enclosing((void *)(address + 1)) : 0;
}
#endif
