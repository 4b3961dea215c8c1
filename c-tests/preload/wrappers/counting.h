/* How a program marks the part of its work that `counted` measures. Neither mark has any other effect. */
#pragma once
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#define TOGGLE_CALL SYS_getsid
#define TOGGLE_ARGUMENT 0x7fffffff
#define STOP_STEPPING SIGWINCH

static inline void toggle_counting(void) { getsid(TOGGLE_ARGUMENT); }

static inline void stop_stepping(void) { raise(STOP_STEPPING); }
