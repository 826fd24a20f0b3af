// Runs a command and prints its figures as JSON. The command's own output goes to standard error.
//
//     stopwatch LIMIT_MILLISECONDS COMMAND...
//
// Unlike time(1), it times to the microsecond, counts the CPU of children that the command does not wait for (lftp's
// ssh processes), and watches how many sockets are open in its network namespace.
#define _GNU_SOURCE
#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static const struct timespec SAMPLE_INTERVAL = {0, 25000000};

static double clock_ms(clockid_t clock) {
  struct timespec time;
  clock_gettime(clock, &time);
  return time.tv_sec * 1e3 + time.tv_nsec / 1e6;
}

static double ms_of(struct timeval time) { return time.tv_sec * 1e3 + time.tv_usec / 1e3; }

// CurrEstab, the ninth of TCP's counters.
static int open_sockets(void) {
  FILE *counters = fopen("/proc/net/snmp", "r");
  if (!counters) err(1, "/proc/net/snmp");
  char line[1024];
  int sockets = 0;
  while (fgets(line, sizeof line, counters) && sscanf(line, "Tcp: %*d %*d %*d %*d %*d %*d %*d %*d %d", &sockets) != 1) {}
  fclose(counters);
  return sockets;
}

int main(int count, char **arguments) {
  if (count < 3) errx(2, "usage: stopwatch LIMIT_MILLISECONDS COMMAND...");
  double limit = atof(arguments[1]);
  sigset_t awaited, original;
  sigemptyset(&awaited);
  sigaddset(&awaited, SIGCHLD);
  sigaddset(&awaited, SIGINT);
  sigaddset(&awaited, SIGTERM);
  sigaddset(&awaited, SIGHUP);
  sigprocmask(SIG_BLOCK, &awaited, &original);
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  prctl(PR_SET_CHILD_SUBREAPER, 1);

  int sockets_before = open_sockets(), sockets = 0, status = 0, cut_off = 0;
  double date = clock_ms(CLOCK_REALTIME), began = clock_ms(CLOCK_MONOTONIC);
  pid_t child = fork();
  if (child < 0) err(1, "fork");
  if (child == 0) {
    setsid();
    sigprocmask(SIG_SETMASK, &original, NULL);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    execvp(arguments[2], arguments + 2);
    err(127, "%s", arguments[2]);
  }

  while (waitpid(child, &status, WNOHANG) == 0) {
    int signal = sigtimedwait(&awaited, NULL, &SAMPLE_INTERVAL);
    if (signal == SIGCHLD) continue;
    int opened = open_sockets() - sockets_before;
    if (opened > sockets) sockets = opened;
    cut_off |= signal > 0 || clock_ms(CLOCK_MONOTONIC) - began > limit;
    if (cut_off) kill(-child, SIGKILL);
  }
  double ms = clock_ms(CLOCK_MONOTONIC) - began;

  while (wait(NULL) > 0) {}
  struct rusage usage;
  getrusage(RUSAGE_CHILDREN, &usage);
  printf("{\"date\":%.3f,\"ms\":%.3f,\"cpuMs\":%.3f,\"mib\":%.1f,\"sockets\":%d,\"status\":%d,\"cutOff\":%s}\n", date, ms,
         ms_of(usage.ru_utime) + ms_of(usage.ru_stime), usage.ru_maxrss / 1024.0, sockets,
         WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), cut_off ? "true" : "false");
}
