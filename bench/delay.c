// A link between two network namespaces, with a delay, a rate and a loss.
//
//     delay NAMESPACE_FILE NAMESPACE_FILE ONE_WAY_MICROSECONDS MEGABITS_A_SECOND SHARE_LOST
//
// Makes a TUN device named "link0" in each, prints a line, and carries packets until its parent ends. A rate of 0 is no
// bound. Otherwise packets queue for the link as in a router, which drops those that would wait too long.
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
#define LONGEST_WAIT (SECOND / 10)

enum {
  QUEUE_BYTES = 256 << 20,
  // The longest IP packet, and the header that describes its offloads.
  LONGEST_FRAME = 65536 + 64,
  // So that a long burst coming in does not hold up what is due to go out.
  FRAMES_PER_TURN = 32,
};

struct frame {
  int64_t due;
  int64_t length;
  char bytes[];
};

// One direction. Its frames lie end to end in a ring, and are read and written in place. The positions only grow, until
// the ring is empty.
struct lane {
  int source, destination;
  char *ring;
  uint64_t oldest, next;
  // When the last frame will have gone onto the link.
  int64_t free_at;
};

static int64_t delay;
static double megabits, share_lost;

static const size_t ROOM_FOR_ONE = sizeof(struct frame) + LONGEST_FRAME;

// A frame that starts near the end of the ring runs on into spare room after it.
static struct frame *frame_at(const struct lane *lane, uint64_t position) {
  return (struct frame *)(lane->ring + position % QUEUE_BYTES);
}

static size_t size_of(const struct frame *frame) { return (sizeof *frame + frame->length + 63) & ~(size_t)63; }

static int has_room(const struct lane *lane) { return lane->next - lane->oldest + 2 * ROOM_FOR_ONE <= QUEUE_BYTES; }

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
static int receive(struct lane *lane) {
  for (int count = 0; has_room(lane); count++) {
    if (count == FRAMES_PER_TURN) return 0;
    struct frame *frame = frame_at(lane, lane->next);
    ssize_t length = read(lane->source, frame->bytes, LONGEST_FRAME);
    if (length < 0 && errno == EAGAIN) break;
    if (length < 0) err(1, "read");
    int64_t now = nanoseconds();
    if (lane->free_at < now) lane->free_at = now;
    if (lane->free_at - now > LONGEST_WAIT || drand48() < share_lost) continue;
    if (megabits > 0) lane->free_at += length * 8000 / megabits;
    *frame = (struct frame){lane->free_at + delay, length};
    lane->next += size_of(frame);
  }
  return 1;
}

// A second if nothing waits.
static int64_t until_due(const struct lane *lane) {
  int64_t span = lane->oldest < lane->next ? frame_at(lane, lane->oldest)->due - nanoseconds() : SECOND;
  return span > 0 ? span : 0;
}

static void deliver(struct lane *lane) {
  for (int count = 0; count < FRAMES_PER_TURN && until_due(lane) == 0; count++) {
    struct frame *frame = frame_at(lane, lane->oldest);
    // EIO: the other device is not up yet.
    if (write(lane->destination, frame->bytes, frame->length) < 0 && errno != EIO) err(1, "write");
    lane->oldest += size_of(frame);
  }
  if (lane->oldest == lane->next) lane->oldest = lane->next = 0;
}

static struct timespec timespec_of(int64_t span) { return (struct timespec){span / SECOND, span % SECOND}; }

int main(int count, char **arguments) {
  if (count != 6) errx(2, "usage: delay NAMESPACE_FILE NAMESPACE_FILE ONE_WAY_MICROSECONDS MEGABITS_A_SECOND SHARE_LOST");
  delay = atoll(arguments[3]) * 1000;
  megabits = atof(arguments[4]);
  share_lost = atof(arguments[5]);
  srand48(nanoseconds());
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // A link does not slow down when the machines at its ends are busy.
  if (setpriority(PRIO_PROCESS, 0, -20) < 0) err(1, "priority");

  int devices[2] = {make_device(arguments[1]), make_device(arguments[2])};
  struct lane lanes[2];
  for (int end = 0; end < 2; end++) {
    char *ring = mmap(NULL, QUEUE_BYTES + ROOM_FOR_ONE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (ring == MAP_FAILED) err(1, "memory");
    lanes[end] = (struct lane){.source = devices[end], .destination = devices[1 - end], .ring = ring};
  }
  puts("up");
  fflush(stdout);

  // Waking costs more than copying, so frames are left to gather for a moment. That adds about 2% to the delay.
  struct timespec rest = timespec_of(delay / 50);
  prctl(PR_SET_TIMERSLACK, 1);
  for (;;) {
    struct pollfd readable[2];
    // While a ring is full, packets wait in the device's own queue.
    for (int end = 0; end < 2; end++) readable[end] = (struct pollfd){devices[end], has_room(&lanes[end]) ? POLLIN : 0, 0};
    int64_t spans[2] = {until_due(&lanes[0]), until_due(&lanes[1])};
    struct timespec timeout = timespec_of(spans[0] < spans[1] ? spans[0] : spans[1]);
    ppoll(readable, 2, &timeout, NULL);
    int caught_up = 1;
    for (int end = 0; end < 2; end++) deliver(&lanes[end]);
    for (int end = 0; end < 2; end++) caught_up &= receive(&lanes[end]) & (until_due(&lanes[end]) > 0);
    if (caught_up) nanosleep(&rest, NULL);
  }
}
