/* Batches of system calls with the GIL released: listing folders, and reading and writing small files.
 *
 * These are only the fast paths of lister.py, sources/local_files.py and placing.py, which define the results.
 * A folder or file that gives any trouble is declined; the portable code then takes it, and reports what is wrong.
 */
#define _GNU_SOURCE
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#ifdef __linux__
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>
#endif

#ifndef O_NOATIME
#define O_NOATIME 0
#endif
#ifndef O_PATH
#define O_PATH O_RDONLY
#endif
#ifndef RUSAGE_THREAD
#define RUSAGE_THREAD RUSAGE_SELF
#endif
#ifdef __APPLE__
#define st_atim st_atimespec
#define st_mtim st_mtimespec
#define st_ctim st_ctimespec
#endif

typedef struct { char *data; size_t used, room; } Buffer;
typedef struct { Buffer stats, names, links; } Output;
typedef struct {
    const char *path;
    unsigned long long inode;
    Buffer names; /* each ends in NUL; those from `done` on are still to be statted */
    size_t done;
    int declined, file_acls, keeps_atime;
} Task;

static int append(Buffer *buffer, const void *data, size_t length) {
    if (buffer->used + length > buffer->room) {
        size_t room = 2 * (buffer->used + length) + 1024;
        char *grown = realloc(buffer->data, room);
        if (!grown) return -1;
        buffer->data = grown;
        buffer->room = room;
    }
    if (length) memcpy(buffer->data + buffer->used, data, length);
    buffer->used += length;
    return 0;
}

static double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

/* How often this thread has slept. */
static long waits_so_far(void) {
    struct rusage usage;
    return getrusage(RUSAGE_THREAD, &usage) ? 0 : usage.ru_nvcsw;
}

static int open_quietly(int folder, const char *name, int flags) {
    flags |= O_RDONLY | O_NOFOLLOW | O_CLOEXEC;
    int fd = openat(folder, name, flags | O_NOATIME);
    return fd < 0 && errno == EPERM ? openat(folder, name, flags) : fd;
}

/* The folder last reached from a root, which the next file is likely to be in too. */
typedef struct { int root, fd; const char *path; } Cursor;

static void leave(Cursor *at) {
    if (at->path && at->fd >= 0) close(at->fd);
}

/* One name at a time, so that any depth works and no link is followed. */
static int reach(Cursor *at, const char *path) {
    if (at->path && !strcmp(at->path, path)) return at->fd;
    leave(at);
    at->path = path;
    int flags = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    at->fd = openat(at->root, *path == '/' ? "/" : ".", flags);
    while (at->fd >= 0 && *(path += *path == '/')) {
        size_t length = strcspn(path, "/");
        char *name = strndup(path, length);
        int parent = at->fd;
        at->fd = name ? openat(parent, name, flags) : -1;
        free(name);
        close(parent);
        path += length;
    }
    return at->fd;
}

static int open_without_links(const char *path) {
    Cursor at = {.root = AT_FDCWD};
    int fd = reach(&at, path) < 0 ? -1 : open_quietly(at.fd, ".", O_DIRECTORY);
    leave(&at);
    return fd;
}

/* Where the inode is known, checking it is what keeps a link put in a parent's place from being followed. */
static DIR *open_folder(const Task *task) {
    int fd = task->inode ? open_quietly(AT_FDCWD, task->path, O_DIRECTORY) : open_without_links(task->path);
    if (fd < 0) return NULL;
    struct stat status;
    DIR *folder = !task->inode || (fstat(fd, &status) == 0 && status.st_ino == task->inode) ? fdopendir(fd) : NULL;
    if (!folder) close(fd);
    return folder;
}

static int compare_names(const void *a, const void *b) { return strcmp(*(char *const *)a, *(char *const *)b); }

static int sort_names(Buffer *names, size_t count) {
    char **each = malloc(count * sizeof *each), *sorted = malloc(names->used), *end = names->data;
    if (!each || !sorted) return free(each), free(sorted), -1;
    for (size_t i = 0; i < count; end += strlen(end) + 1) each[i++] = end;
    qsort(each, count, sizeof *each, compare_names);
    end = sorted;
    for (size_t i = 0; i < count; i++) end = stpcpy(end, each[i]) + 1;
    free(each);
    free(names->data);
    *names = (Buffer){sorted, names->used, names->used};
    return 0;
}

static int read_names(DIR *folder, Buffer *names) {
    size_t count = 0;
    for (;;) {
        errno = 0;
        struct dirent *entry = readdir(folder);
        if (!entry) return errno ? -1 : count > 1 ? sort_names(names, count) : 0;
        const char *name = entry->d_name;
        if (!strcmp(name, ".") || !strcmp(name, "..")) continue;
        if (append(names, name, strlen(name) + 1)) return -1;
        count++;
    }
}

/* Given what listxattr returned. Every kind of ACL is an attribute whose name begins with "system.". */
static inline int may_name_acl(const char *names, ssize_t length) {
    return length < 0 ? errno != ENOTSUP : memmem(names, length, "system.", 7) != NULL;
}

static int may_have_acl(const char *folder, const char *name) {
#ifdef __linux__
    char path[PATH_MAX], names[512];
    if (snprintf(path, sizeof path, "%s/%s", folder, name) >= (int)sizeof path) return 1;
    return may_name_acl(names, llistxattr(path, names, sizeof names));
#else
    return 1;
#endif
}

/* As access_times.keeps_atime. */
static int keeps_atime(int fd) {
#ifdef __linux__
    int flags[2] = {0}; /* the request is sized for a long */
    return ioctl(fd, FS_IOC_GETFLAGS, flags) || !(flags[0] & FS_NOATIME_FL);
#else
    return 1;
#endif
}

static inline int64_t milliseconds(int64_t seconds, int64_t nanos) {
    return seconds > 0 && seconds < 1LL << 37 ? seconds * 1000 + nanos / 1000000 : 0;
}

/* lstat, and in the same call the birth time, as birth.born_at gives it. */
static int stat_with_birth(int folder, const char *name, struct stat *s, int64_t *birth) {
    *birth = 0;
#ifdef STATX_BTIME
    struct statx x;
    if (!statx(folder, name, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT, STATX_BASIC_STATS | STATX_BTIME, &x)) {
        *s = (struct stat){
            .st_mode = x.stx_mode, .st_size = x.stx_size, .st_blocks = x.stx_blocks, .st_blksize = x.stx_blksize,
            .st_uid = x.stx_uid, .st_gid = x.stx_gid, .st_dev = makedev(x.stx_dev_major, x.stx_dev_minor),
            .st_ino = x.stx_ino, .st_nlink = x.stx_nlink, .st_atim = {x.stx_atime.tv_sec, x.stx_atime.tv_nsec},
            .st_mtim = {x.stx_mtime.tv_sec, x.stx_mtime.tv_nsec}, .st_ctim = {x.stx_ctime.tv_sec, x.stx_ctime.tv_nsec},
        };
        if (x.stx_mask & STATX_BTIME) *birth = milliseconds(x.stx_btime.tv_sec, x.stx_btime.tv_nsec);
        return 0;
    }
    /* Some containers forbid statx. */
#endif
    if (fstatat(folder, name, s, AT_SYMLINK_NOFOLLOW)) return -1;
#ifdef __APPLE__
    *birth = milliseconds(s->st_birthtimespec.tv_sec, s->st_birthtimespec.tv_nsec);
#endif
    return 0;
}

static int add_row(Output *out, int64_t task, const struct stat *s, int64_t birth, const char *name,
                   size_t link_length, int acl) {
    size_t name_length = strlen(name);
    int64_t row[] = {
        task, s->st_mode, s->st_size, s->st_blocks, s->st_blksize, s->st_uid, s->st_gid, s->st_dev,
        s->st_ino, s->st_nlink, s->st_atim.tv_sec, s->st_atim.tv_nsec, s->st_mtim.tv_sec, s->st_mtim.tv_nsec,
        s->st_ctim.tv_sec, s->st_ctim.tv_nsec, birth, name_length, link_length, acl,
    };
    return append(&out->stats, row, sizeof row) || append(&out->names, name, name_length);
}

static int add_entry(const Task *task, int folder, const char *name, int64_t task_number, Output *out) {
    struct stat s;
    char target[PATH_MAX];
    int64_t birth;
    if (stat_with_birth(folder, name, &s, &birth)) return -1;
    ssize_t length = S_ISLNK(s.st_mode) ? readlinkat(folder, name, target, PATH_MAX) : 0;
    if (length < 0 || length == PATH_MAX) return -1;
    if (!task->keeps_atime && S_ISREG(s.st_mode)) s.st_atim.tv_nsec = -1; /* lister.NOT_KEPT */
    int is_asked = S_ISDIR(s.st_mode) || (task->file_acls && S_ISREG(s.st_mode));
    return add_row(out, task_number, &s, birth, name, length, !is_asked || may_have_acl(task->path, name)) ||
           append(&out->links, target, length);
}

static void run_task(Task *task, int64_t number, double deadline, Output *out) {
    Output before = *out;
    DIR *folder = open_folder(task);
    int failed = !folder || (!task->names.used && read_names(folder, &task->names));
    task->keeps_atime = failed || keeps_atime(dirfd(folder));
    for (size_t count = 1; !failed && task->done < task->names.used; count++) {
        const char *name = task->names.data + task->done;
        failed = add_entry(task, dirfd(folder), name, number, out);
        task->done += strlen(name) + 1;
        if (count % 32 == 0 && seconds() > deadline) break;
    }
    if (folder) closedir(folder);
    if ((task->declined = failed)) {
        out->stats.used = before.stats.used;
        out->names.used = before.names.used;
        out->links.used = before.links.used;
    }
}

static PyObject *bytes_from(const Buffer *buffer, size_t start) {
    return PyBytes_FromStringAndSize(buffer->data ? buffer->data + start : "", buffer->used - start);
}

static PyObject *bytearray_from(const Buffer *buffer) {
    return PyByteArray_FromStringAndSize(buffer->data, buffer->used);
}

static int parse_task(PyObject *item, Task *task) {
    const char *names;
    Py_ssize_t length;
    if (!PyArg_ParseTuple(item, "yKy#", &task->path, &task->inode, &names, &length)) return -1;
    if (length && names[length - 1]) return PyErr_SetString(PyExc_ValueError, "names must end in NUL"), -1;
    return append(&task->names, names, length) ? PyErr_NoMemory(), -1 : 0;
}

static PyObject *stat_folders(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *given, *rests = NULL, *result = NULL;
    double budget;
    int file_acls;
    if (!PyArg_ParseTuple(args, "O!dp", &PyTuple_Type, &given, &budget, &file_acls)) return NULL;
    Py_ssize_t count = PyTuple_GET_SIZE(given), started = 0;
    Output out = {0};
    Task *tasks = calloc(count + 1, sizeof(Task));
    if (!tasks) return PyErr_NoMemory();
    for (Py_ssize_t i = 0; i < count; i++) {
        tasks[i].file_acls = file_acls;
        if (parse_task(PyTuple_GET_ITEM(given, i), &tasks[i])) goto done;
    }

    long waits;
    Py_BEGIN_ALLOW_THREADS
    double deadline = seconds() + budget;
    waits = waits_so_far();
    for (; started < count && (!started || seconds() < deadline); started++)
        run_task(&tasks[started], started, deadline, &out);
    waits = waits_so_far() - waits;
    Py_END_ALLOW_THREADS

    if (!(rests = PyList_New(started))) goto done;
    for (Py_ssize_t i = 0; i < started; i++) {
        PyObject *rest = tasks[i].declined ? Py_NewRef(Py_None) : bytes_from(&tasks[i].names, tasks[i].done);
        if (!rest) goto done;
        PyList_SET_ITEM(rests, i, rest);
    }
    result = Py_BuildValue("NNNOl", bytearray_from(&out.stats), bytearray_from(&out.names),
                           bytearray_from(&out.links), rests, waits);
done:
    Py_XDECREF(rests);
    for (Py_ssize_t i = 0; i < count; i++) free(tasks[i].names.data);
    free(tasks);
    free(out.stats.data);
    free(out.names.data);
    free(out.links.data);
    return result;
}

typedef struct { const char *folder, *name; Py_ssize_t size; } OldFile;

/* A file with fewer blocks than bytes has holes, or may be a placeholder. So may one with a single block, or flags. */
static int is_plain(const struct stat *s, Py_ssize_t size, long long settled) {
#ifdef __APPLE__
    if (s->st_flags) return 0;
#endif
    return S_ISREG(s->st_mode) && s->st_size == size && s->st_blocks * 512 >= size && s->st_blocks != 1 &&
           s->st_ctim.tv_sec < settled;
}

static int is_same_time(struct timespec a, struct timespec b) { return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec; }

static int open_file_may_have_acl(int fd) {
#ifdef __linux__
    char names[512];
    return may_name_acl(names, flistxattr(fd, names, sizeof names));
#else
    return 1;
#endif
}

/* It asks for one byte more, to notice a file that holds more than its size. */
static int read_file(int folder, const OldFile *file, long long settled, char *data, struct stat *s, int *acl) {
    if (fstatat(folder, file->name, s, AT_SYMLINK_NOFOLLOW) || !is_plain(s, file->size, settled)) return 0;
    int fd = open_quietly(folder, file->name, O_NONBLOCK | O_NOCTTY);
    if (fd < 0) return 0;
    struct stat after;
    int done = !fstat(fd, s) && is_plain(s, file->size, settled) && read(fd, data, file->size + 1) == file->size &&
               !fstat(fd, &after) && after.st_size == s->st_size && is_same_time(after.st_mtim, s->st_mtim) &&
               is_same_time(after.st_ctim, s->st_ctim);
    *acl = done && open_file_may_have_acl(fd);
    close(fd);
    return done;
}

static int read_all(const OldFile *files, Py_ssize_t count, long long settled, char *data, Output *out) {
    Cursor at = {.root = AT_FDCWD};
    struct stat s;
    int failed = 0, acl;
    for (const OldFile *file = files; !failed && file < files + count; data += file++->size)
        if (reach(&at, file->folder) >= 0 && read_file(at.fd, file, settled, data, &s, &acl))
            failed = add_row(out, file - files, &s, 0, file->name, 0, acl);
    leave(&at);
    return failed;
}

static PyObject *read_files(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *given, *data = NULL, *result = NULL;
    long long settled;
    if (!PyArg_ParseTuple(args, "O!L", &PyTuple_Type, &given, &settled)) return NULL;
    Py_ssize_t count = PyTuple_GET_SIZE(given), total = 1;
    Output out = {0};
    OldFile *files = calloc(count + 1, sizeof(OldFile));
    if (!files) return PyErr_NoMemory();
    for (OldFile *f = files; f < files + count; total += f++->size) {
        if (!PyArg_ParseTuple(PyTuple_GET_ITEM(given, f - files), "yyn", &f->folder, &f->name, &f->size)) goto done;
        if (f->size < 0 || f->size > PY_SSIZE_T_MAX - total) {
            PyErr_SetString(PyExc_ValueError, "a size is out of range");
            goto done;
        }
    }
    if (!(data = PyBytes_FromStringAndSize(NULL, total))) goto done;

    int failed;
    Py_BEGIN_ALLOW_THREADS
    failed = read_all(files, count, settled, PyBytes_AS_STRING(data), &out);
    Py_END_ALLOW_THREADS

    result = failed ? PyErr_NoMemory()
                    : Py_BuildValue("NNO", bytearray_from(&out.stats), bytearray_from(&out.names), data);
done:
    Py_XDECREF(data);
    free(files);
    free(out.stats.data);
    free(out.names.data);
    return result;
}

typedef struct {
    const char *folder, *name, *draft; /* no name: declined from the start */
    Py_buffer data;
    long long mode, uid, gid, times[4];
    int placed;
} NewFile;

static int is_free(int folder, const char *name) {
    struct stat status;
    return fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) && errno == ENOENT;
}

static int write_file(int folder, const NewFile *file, int overwrite) {
    if (file->mode & ~01777) return 0; /* set-id bits depend on who gets the file */
    int fd = openat(folder, file->draft, O_WRONLY | O_CREAT | O_EXCL | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd < 0) return 0;
    struct timespec times[] = {{file->times[0], file->times[1]}, {file->times[2], file->times[3]}};
    int done = write(fd, file->data.buf, file->data.len) == file->data.len &&
               (!fchown(fd, file->uid, file->gid) ||
                (errno == EPERM && (!fchown(fd, -1, file->gid) || errno == EPERM))) &&
               !fchmod(fd, file->mode) && !futimens(fd, times);
    done = !close(fd) && done && (overwrite || is_free(folder, file->name)) &&
           !renameat(folder, file->draft, folder, file->name);
    if (!done) unlinkat(folder, file->draft, 0);
    return done;
}

static PyObject *write_files(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *given, *result = NULL;
    int root, overwrite;
    if (!PyArg_ParseTuple(args, "iO!p", &root, &PyTuple_Type, &given, &overwrite)) return NULL;
    Py_ssize_t count = PyTuple_GET_SIZE(given), parsed = 0;
    NewFile *files = calloc(count + 1, sizeof(NewFile));
    if (!files) return PyErr_NoMemory();
    for (; parsed < count; parsed++) {
        PyObject *item = PyTuple_GET_ITEM(given, parsed);
        NewFile *f = &files[parsed];
        if (item != Py_None &&
            !PyArg_ParseTuple(item, "yyyy*LLLLLLL", &f->folder, &f->name, &f->draft, &f->data, &f->mode,
                              &f->uid, &f->gid, f->times, f->times + 1, f->times + 2, f->times + 3))
            goto done;
    }

    Py_BEGIN_ALLOW_THREADS
    Cursor at = {.root = root};
    for (NewFile *f = files; f < files + count; f++)
        f->placed = f->name && reach(&at, f->folder) >= 0 && write_file(at.fd, f, overwrite);
    leave(&at);
    Py_END_ALLOW_THREADS

    if (!(result = PyList_New(count))) goto done;
    for (Py_ssize_t i = 0; i < count; i++) PyList_SET_ITEM(result, i, PyBool_FromLong(files[i].placed));
done:
    for (Py_ssize_t i = 0; i < parsed; i++) PyBuffer_Release(&files[i].data);
    free(files);
    return result;
}

static PyMethodDef methods[] = {
    {"stat_folders", stat_folders, METH_VARARGS, NULL},
    {"read_files", read_files, METH_VARARGS, NULL},
    {"write_files", write_files, METH_VARARGS, NULL},
    {0},
};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_native", .m_methods = methods};

PyMODINIT_FUNC PyInit__native(void) { return PyModule_Create(&definition); }
