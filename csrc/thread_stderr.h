/* Suppresses a library's log output on one thread. */
#ifndef PACE_THREAD_STDERR_H
#define PACE_THREAD_STDERR_H

/* Gives the calling thread a private copy of the file descriptor table, with standard error redirected to
 * /dev/null. Other threads keep their standard error. This cannot be undone, so call it on a short-lived
 * thread. It has no effect before Linux 5.9 or on other systems. */
void pace_silence_thread_stderr(void);

#endif
