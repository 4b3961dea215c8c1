/* Runs a command under ptrace, and prints what it did between its calls of `toggle_counting`, as "name value" lines.
 * Arguments: "calls" or "instructions", then the command. All threads' calls count, but no child process's.
 * Instructions are the main thread's. Stepping is slow, so that count stops at a limit. */
#include <sys/ptrace.h>

#include "../hazard.h"
#include "counting.h"

#define MOST_INSTRUCTIONS 300000
#define CALL_NUMBERS 1024

static size_t calls, by_number[CALL_NUMBERS], collapses, splits, new_threads, waits, instructions;
static bool is_counting;

/* `waits` is the main thread's sleeps, yields and timeouts, and `collapses` and `splits` its own advice. */
static void note_call(pid_t thread, bool is_main) {
    struct __ptrace_syscall_info call;
    if (ptrace(PTRACE_GET_SYSCALL_INFO, thread, sizeof call, &call) <= 0) return;
    if (call.op == PTRACE_SYSCALL_INFO_EXIT) waits += is_counting && is_main && call.exit.rval == -ETIMEDOUT;
    if (call.op != PTRACE_SYSCALL_INFO_ENTRY) return;
    size_t number = call.entry.nr;
    if (number == TOGGLE_CALL && call.entry.args[0] == TOGGLE_ARGUMENT) {
        is_counting = !is_counting;
    } else if (is_counting) {
        calls++, by_number[number % CALL_NUMBERS]++;
        collapses += is_main && number == SYS_madvise && call.entry.args[2] == COLLAPSE;
        splits += is_main && number == SYS_madvise && call.entry.args[2] == MADV_COLD;
        waits += is_main && (number == SYS_nanosleep || number == SYS_clock_nanosleep || number == SYS_sched_yield);
    }
}

/* Stepping hides system calls, so the program ends its stepped part with a signal. */
static int trace(pid_t program, bool steps) {
    for (;;) {
        int status, signal = 0;
        pid_t thread = waitpid(-1, &status, __WALL);
        CHECK(thread > 0);
        if (!WIFSTOPPED(status)) {
            if (thread == program) return status;
            continue;
        }
        int stop = WSTOPSIG(status), event = status >> 16;
        if (stop == (SIGTRAP | 0x80)) note_call(thread, thread == program);
        else if (event != 0) new_threads += is_counting && event == PTRACE_EVENT_CLONE;
        else if (stop == SIGTRAP) instructions++;
        else if (stop == STOP_STEPPING) steps = false;
        else signal = stop;
        bool step = steps && is_counting && thread == program && instructions < MOST_INSTRUCTIONS;
        ptrace(step ? PTRACE_SINGLESTEP : PTRACE_SYSCALL, thread, 0, signal);
    }
}

int main(int argc, char **argv) {
    int gate[2];
    CHECK(argc > 2 && pipe2(gate, O_CLOEXEC) == 0);
    pid_t program = fork();
    if (program == 0) {
        CHECK(close(gate[1]) == 0);
        if (read(gate[0], gate, 1) != 1) _exit(0);
        CHECK(execvp(argv[2], argv + 2) == 0);
    }
    long options = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL;
    if (ptrace(PTRACE_SEIZE, program, 0, options) != 0) skip("ptrace is not allowed");
    CHECK(write(gate[1], "", 1) == 1);
    int status = trace(program, strcmp(argv[1], "instructions") == 0);
    if (status != 0) return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    printf("calls %zu\nbrk_calls %zu\nnew_threads %zu\n", calls, by_number[SYS_brk], new_threads);
    printf("collapses %zu\nwaits %zu\ninstructions %zu\n", collapses, waits, instructions);
    printf("splits %zu\n", splits);
    for (size_t number = 0; number < CALL_NUMBERS; number++)
        if (by_number[number] > 0) printf("call_%zu %zu\n", number, by_number[number]);
}
