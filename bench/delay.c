// A link with a fixed delay between two network namespaces.
//
//     delay NAMESPACE_FILE NAMESPACE_FILE ONE_WAY_MICROSECONDS
//
// Makes a TUN device named "link0" in each, prints a line, and carries packets until its parent ends.
//
// The devices offload checksums and segmentation, as network cards do, so one read and one write carry up to 64 KiB.
// The MTU is still 1500: TCP counts its windows in ordinary segments, and slow start takes as long as it does anywhere.
#define _GNU_SOURCE
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#define SECOND 1000000000LL

enum {
  QUEUE_BYTES = 256 << 20,
  // The longest IP packet, and the header that describes its offloads.
  LONGEST_FRAME = 65536 + 64,
  // So that a long burst coming in does not hold up what is due to go out.
  FRAMES_PER_TURN = 32,
};

struct frame {
  int64_t due;
  uint32_t length;
  uint32_t destination;
  char bytes[];
};

// Every frame waits equally long, so one queue in order of arrival serves both directions. Frames lie end to end in a
// ring, and are read and written in place. The positions only grow, until the queue is empty.
static char *queue;
static uint64_t oldest, next;

static const size_t ROOM_FOR_ONE = sizeof(struct frame) + LONGEST_FRAME;

// A frame that starts near the end of the ring runs on into spare room after it.
static struct frame *frame_at(uint64_t position) { return (struct frame *)(queue + position % QUEUE_BYTES); }

static size_t size_of(const struct frame *frame) { return (sizeof *frame + frame->length + 63) & ~(size_t)63; }

static int has_room(void) { return next - oldest + 2 * ROOM_FOR_ONE <= QUEUE_BYTES; }

static int64_t nanoseconds(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * SECOND + time.tv_nsec;
}

// The device belongs to the namespace in which it is made, and goes when this process does.
static int make_device(const char *namespace_file) {
  int namespace = open(namespace_file, O_RDONLY);
  if (namespace < 0 || setns(namespace, CLONE_NEWNET) < 0) err(1, "%s", namespace_file);
  close(namespace);
  struct ifreq settings = {.ifr_name = "link0", .ifr_flags = IFF_TUN | IFF_NO_PI | IFF_VNET_HDR};
  int device = open("/dev/net/tun", O_RDWR | O_NONBLOCK);
  if (device < 0 || ioctl(device, TUNSETIFF, &settings) < 0) err(1, "/dev/net/tun");
  if (ioctl(device, TUNSETOFFLOAD, TUN_F_CSUM | TUN_F_TSO4) < 0) err(1, "offloads");
  return device;
}

// Tells whether it has read all that it can.
static int receive(int device, int destination, int64_t delay) {
  for (int count = 0; has_room(); count++) {
    if (count == FRAMES_PER_TURN) return 0;
    struct frame *frame = frame_at(next);
    ssize_t length = read(device, frame->bytes, LONGEST_FRAME);
    if (length < 0 && errno == EAGAIN) break;
    if (length < 0) err(1, "read");
    *frame = (struct frame){nanoseconds() + delay, length, destination};
    next += size_of(frame);
  }
  return 1;
}

static void deliver(void) {
  int64_t now = nanoseconds();
  for (int count = 0; count < FRAMES_PER_TURN && oldest < next && frame_at(oldest)->due <= now; count++) {
    struct frame *frame = frame_at(oldest);
    // EIO: the other device is not up yet.
    if (write(frame->destination, frame->bytes, frame->length) < 0 && errno != EIO) err(1, "write");
    oldest += size_of(frame);
  }
  if (oldest == next) oldest = next = 0;
}

static struct timespec timespec_of(int64_t span) { return (struct timespec){span / SECOND, span % SECOND}; }

static int64_t until_due(void) {
  int64_t span = frame_at(oldest)->due - nanoseconds();
  return span > 0 ? span : 0;
}

int main(int count, char **arguments) {
  if (count != 4) errx(2, "usage: delay NAMESPACE_FILE NAMESPACE_FILE ONE_WAY_MICROSECONDS");
  int64_t delay = atoll(arguments[3]) * 1000;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // A link does not slow down when the machines at its ends are busy.
  if (setpriority(PRIO_PROCESS, 0, -20) < 0) err(1, "priority");

  queue = mmap(NULL, QUEUE_BYTES + ROOM_FOR_ONE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
  if (queue == MAP_FAILED) err(1, "memory");
  struct pollfd devices[2];
  for (int end = 0; end < 2; end++) devices[end] = (struct pollfd){make_device(arguments[1 + end]), POLLIN, 0};
  puts("up");
  fflush(stdout);

  // Waking costs more than copying, so frames are left to gather for a moment. That adds about 2% to the delay.
  struct timespec rest = timespec_of(delay / 50);
  prctl(PR_SET_TIMERSLACK, 1);
  for (;;) {
    struct timespec timeout = timespec_of(until_due());
    // While the queue is full, packets wait in the devices' own queues.
    ppoll(devices, has_room() ? 2 : 0, oldest < next ? &timeout : NULL, NULL);
    deliver();
    int caught_up = oldest == next || until_due() > 0;
    for (int end = 0; end < 2; end++) caught_up &= receive(devices[end].fd, devices[1 - end].fd, delay);
    if (caught_up) nanosleep(&rest, NULL);
  }
}
