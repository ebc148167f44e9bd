// Preloaded into a server, this adds an offset to the two functions from which Redis and Valkey
// take the time of day. The offset is in the file that CLOCK_OFFSET names, which clock.go maps too.
//
// Both are built on clock_gettime, which stays as it is. Looking up their originals would allocate
// memory, and jemalloc reads the time while it starts.

#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

static struct {
  int64_t offset;     // in microseconds
  int64_t reads_left; // if positive, how many reads of the time until `step` is added to the offset
  int64_t step;
} *shared;

__attribute__((constructor)) static void map_offset(void) {
  const char *path = getenv("CLOCK_OFFSET");
  int file = path ? open(path, O_RDWR) : -1;
  void *mapped = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (mapped == MAP_FAILED) {
    abort();
  }
  close(file);
  shared = mapped;
}

static int64_t read_offset(void) {
  int64_t left = __atomic_load_n(&shared->reads_left, __ATOMIC_SEQ_CST);
  if (left > 0 && __atomic_compare_exchange_n(&shared->reads_left, &left, left - 1, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST) && left == 1) {
    return __atomic_add_fetch(&shared->offset, shared->step, __ATOMIC_SEQ_CST);
  }
  return __atomic_load_n(&shared->offset, __ATOMIC_SEQ_CST);
}

static int64_t microseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000 + (shared ? read_offset() : 0);
}

int gettimeofday(struct timeval *restrict now, void *restrict zone) {
  (void)zone;
  int64_t us = microseconds();
  now->tv_sec = us / 1000000;
  now->tv_usec = us % 1000000;
  return 0;
}

time_t time(time_t *result) {
  time_t now = microseconds() / 1000000;
  if (result) {
    *result = now;
  }
  return now;
}
