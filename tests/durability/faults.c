// Fault injection for a process that loads this with LD_PRELOAD. Environment variables choose the faults:
//
//   EXIT_AT_WRITE=k   exits just before the k-th write, truncation or sync of a regular file
//   WRITE_LOG=path    appends each of those to a log, as four u64 (kind, inode, offset, length) and the bytes
//   FLOCK_ERRNO=n     makes flock fail with that error
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum { WRITE, TRUNCATE, SYNC };

static void observe_change(int descriptor, uint64_t kind, uint64_t offset, const void *bytes, uint64_t length) {
    static atomic_long change_count;
    struct stat status;
    if (fstat(descriptor, &status) || !S_ISREG(status.st_mode)) return;
    const char *limit = getenv("EXIT_AT_WRITE"), *log_path = getenv("WRITE_LOG");
    if (limit && ++change_count >= atol(limit)) _exit(137);
    if (log_path) {
        uint64_t header[] = {kind, status.st_ino, offset, length};
        struct iovec parts[] = {{header, sizeof header}, {(void *)bytes, length}};
        int log = open(log_path, O_WRONLY | O_APPEND | O_CREAT, 0600);
        if (writev(log, parts, 2) < 0) abort();
        close(log);
    }
}

ssize_t pwrite64(int descriptor, const void *bytes, size_t length, off64_t offset) {
    observe_change(descriptor, WRITE, offset, bytes, length);
    return syscall(SYS_pwrite64, descriptor, bytes, length, offset);
}

int ftruncate64(int descriptor, off64_t length) {
    observe_change(descriptor, TRUNCATE, length, NULL, 0);
    return syscall(SYS_ftruncate, descriptor, length);
}

// The tests simulate the disk, so no sync needs to reach it.
int fdatasync(int descriptor) {
    observe_change(descriptor, SYNC, 0, NULL, 0);
    return 0;
}

int fsync(int descriptor) { return fdatasync(descriptor); }

int flock(int descriptor, int operation) {
    const char *error = getenv("FLOCK_ERRNO");
    if (!error) return syscall(SYS_flock, descriptor, operation);
    errno = atoi(error);
    return -1;
}
