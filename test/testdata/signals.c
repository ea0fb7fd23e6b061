/* Writes its own and its parent's id to pid-RANK, then a line to got-RANK for each signal, until the file "stop" exists.
   For SIGRTMIN + 4 it writes a byte to marks-RANK instead. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int journal, marks;

static void note(int number) {
    char line[] = {(char)('0' + number / 10), (char)('0' + number % 10), '\n'};
    if (write(journal, line, sizeof line) < 0)
        _exit(9);
}

static void mark(int number) {
    (void)number;
    if (write(marks, ".", 1) < 0)
        _exit(9);
}

static int create(const char *kind) {
    const char *variables[] = {"RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID"}, *rank = NULL;
    for (int i = 0; i < 4 && !rank; i++)
        rank = getenv(variables[i]);
    char name[32];
    snprintf(name, sizeof name, "%s-%s", kind, rank ? rank : "0");
    return open(name, O_WRONLY | O_CREAT | O_APPEND, 0666);
}

int main(int argc, char **argv) {
    (void)argv;
    if (argc > 1)
        setsid();
    journal = create("got");
    marks = create("marks");
    sigaction(SIGRTMIN + 4, &(struct sigaction){.sa_handler = mark}, NULL);
    const int caught[] = {SIGHUP, SIGINT, SIGQUIT, SIGABRT, SIGUSR1, SIGUSR2, SIGTERM, SIGXCPU, SIGRTMIN, SIGRTMIN + 2,
                          SIGURG, SIGPROF, SIGPIPE, SIGCHLD, SIGSEGV, SIGTTIN};
    for (unsigned i = 0; i < sizeof caught / sizeof *caught; i++)
        sigaction(caught[i], &(struct sigaction){.sa_handler = note, .sa_flags = caught[i] < SIGRTMIN ? SA_NODEFER : 0}, NULL);
    dprintf(create("pid"), "%d %d\n", getpid(), getppid());
    while (access("stop", F_OK) != 0)
        usleep(5000);
    return 0;
}
