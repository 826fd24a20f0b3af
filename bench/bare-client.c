// The least that any client has to do on loopback: it asks for each URL of a list on 8 sockets, and saves each answer
// with the system calls that pooled-download uses. It checks nothing, and knows only nginx's answers over plain HTTP.
//
//     bare-client LIST DIRECTORY
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

enum { THREADS = 2, SOCKETS_EACH = 4, LABEL_SIZE = 53, BUFFER_SIZE = 256 * 1024 };

struct transfer {
  int socket, file;
  long left;
  char path[256];
};

static FILE *list;
static int directory;

static long must(long result, const char *what) {
  if (result < 0) err(1, "%s", what);
  return result;
}

// Returns whether the list had another URL.
static int ask(struct transfer *transfer, int poller) {
  char host[64], request[512];
  if (fscanf(list, " http://%63[^/]%255s", host, transfer->path) != 2) return 0;
  if (transfer->socket == 0) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(80), .sin_addr = {inet_addr(host)}};
    transfer->socket = must(socket(AF_INET, SOCK_STREAM, 0), "socket");
    must(connect(transfer->socket, (struct sockaddr *)&address, sizeof address), "connect");
    must(epoll_ctl(poller, EPOLL_CTL_ADD, transfer->socket, &(struct epoll_event){EPOLLIN, {transfer}}), "epoll_ctl");
  }
  int length = snprintf(request, sizeof request, "GET %s HTTP/1.1\r\nHost: %s\r\n\r\n", transfer->path, host);
  must(write(transfer->socket, request, length), "write");
  return 1;
}

// Returns whether the file is now saved.
static int receive(struct transfer *transfer) {
  char buffer[BUFFER_SIZE], *body = buffer;
  long length = read(transfer->socket, buffer, sizeof buffer);
  if (length <= 0) errx(1, "the server hung up");
  if (transfer->left == 0) {
    char *size = memmem(buffer, length, "Content-Length:", 15), *end = memmem(buffer, length, "\r\n\r\n", 4);
    if (!size || !end) errx(1, "the headers did not come in one piece");
    transfer->left = atol(size + 15);
    transfer->file = must(openat(directory, ".", O_TMPFILE | O_RDWR, 0666), "openat");
    body = end + 4;
  }
  transfer->left -= must(write(transfer->file, body, buffer + length - body), "write");
  if (transfer->left > 0) return 0;
  must(fsetxattr(transfer->file, "user.pooled-download", transfer->path, LABEL_SIZE, 0), "fsetxattr");
  must(futimens(transfer->file, (struct timespec[]){{0, UTIME_OMIT}, {1, 0}}), "futimens");
  must(linkat(transfer->file, "", directory, strrchr(transfer->path, '/') + 1, AT_EMPTY_PATH), "linkat");
  close(transfer->file);
  return 1;
}

static void *work(void *unused) {
  struct transfer transfers[SOCKETS_EACH] = {0};
  int poller = must(epoll_create1(0), "epoll_create1"), active = 0;
  for (int index = 0; index < SOCKETS_EACH; index++) active += ask(&transfers[index], poller);
  while (active > 0) {
    struct epoll_event events[SOCKETS_EACH];
    int count = must(epoll_wait(poller, events, SOCKETS_EACH, -1), "epoll_wait");
    for (int index = 0; index < count; index++) {
      struct transfer *transfer = events[index].data.ptr;
      if (receive(transfer) && !ask(transfer, poller)) active--;
    }
  }
  return unused;
}

int main(int count, char **arguments) {
  if (count != 3) errx(2, "usage: bare-client LIST DIRECTORY");
  if (!(list = fopen(arguments[1], "r"))) err(1, "%s", arguments[1]);
  directory = must(open(arguments[2], O_RDONLY | O_DIRECTORY), arguments[2]);
  pthread_t threads[THREADS];
  for (int index = 0; index < THREADS; index++) pthread_create(&threads[index], NULL, work, NULL);
  for (int index = 0; index < THREADS; index++) pthread_join(threads[index], NULL);
}
