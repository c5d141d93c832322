/* Preloaded, this adds half a millisecond to each stat, as a network file system does. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <sys/stat.h>
#include <time.h>

static void wait_for_server(void) { nanosleep(&(struct timespec){0, 500000}, NULL); }

#define SLOW(name, status)                                                      \
    int name(int folder, const char *path, struct status *result, int flags) {  \
        static int (*real)(int, const char *, struct status *, int);            \
        if (!real) real = dlsym(RTLD_NEXT, #name);                              \
        wait_for_server();                                                      \
        return real(folder, path, result, flags);                               \
    }

SLOW(fstatat, stat)
SLOW(fstatat64, stat64)

int statx(int folder, const char *path, int flags, unsigned mask, struct statx *result) {
    static int (*real)(int, const char *, int, unsigned, struct statx *);
    if (!real) real = dlsym(RTLD_NEXT, "statx");
    wait_for_server();
    return real(folder, path, flags, mask, result);
}
