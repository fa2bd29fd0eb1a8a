#define _DEFAULT_SOURCE /* declares syscall */

#include "thread_stderr.h"

#ifdef __linux__
#include <fcntl.h>
#include <unistd.h>
#endif

void pace_silence_thread_stderr(void) {
#ifdef __linux__
    /* Containers that forbid unshare allow close_range. Older headers lack its number and flag, which are
     * the same on all common architectures. */
    const long close_range_number = 436, unshare_flag = 2, descriptor = STDERR_FILENO;
    if (syscall(close_range_number, descriptor, descriptor, unshare_flag) == 0)
        dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDERR_FILENO);
#endif
}
