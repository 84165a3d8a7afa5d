/* A stand-in for nccl-tests that needs no GPU: a real MPI_Allreduce for each size, printed in its table.
 * With HANG set, every rank goes silent after the first row and ignores SIGTERM. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static long size_of(const char *text) {
  char *unit;
  long size = strtol(text, &unit, 10);
  return size << (*unit == 'K' ? 10 : *unit == 'M' ? 20 : *unit == 'G' ? 30 : 0);
}

int main(int argc, char **argv) {
  long first = 8, last = 8, factor = 2, iterations = 20;
  for (int flag; (flag = getopt(argc, argv, "hb:e:f:g:n:w:c:")) != -1;) {
    if (flag == 'h' || flag == '?') return puts("USAGE: all_reduce_perf"), 0;
    if (flag == 'b') first = size_of(optarg);
    if (flag == 'e') last = size_of(optarg);
    if (flag == 'f') factor = atol(optarg);
    if (flag == 'n') iterations = atol(optarg);
  }
  setlinebuf(stdout);
  int rank, ranks;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);

  char host[64], hosts[ranks][64];
  gethostname(host, sizeof host);
  fprintf(stderr, "%s:1:1 [0] NCCL INFO NCCL_IB_HCA set to %s\n", host, getenv("NCCL_IB_HCA"));
  MPI_Gather(host, 64, MPI_CHAR, hosts, 64, MPI_CHAR, 0, MPI_COMM_WORLD);
  if (rank) freopen("/dev/null", "w", stdout);
  printf("# nThread 1 nGpus 1 minBytes %ld maxBytes %ld step: %ld(factor)\n# Using devices\n", first, last, factor);
  for (int r = 0; !rank && r < ranks; r++)
    printf("#  Rank %2d Group  0 Pid 1 on %10s device  0 [0000:00:00] Simulated\n", r, hosts[r]);
  puts("# size count type redop root time algbw busbw #wrong time algbw busbw #wrong");

  for (long size = first; size <= last; size *= factor) {
    long count = size / 4, wrong = 0;
    float *send = malloc(size), *receive = malloc(size);
    for (long i = 0; i < count; i++) send[i] = 1;
    double start = MPI_Wtime();
    for (int i = 0; i < iterations; i++) MPI_Allreduce(send, receive, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
    double seconds = (MPI_Wtime() - start) / iterations, algbw = size / seconds / 1e9;
    for (long i = 0; i < count; i++) wrong += receive[i] != ranks;
    printf("%12ld %12ld float sum -1", size, count);
    for (int half = 0; half < 2; half++)
      printf(" %8.1f %7.2f %7.2f %6ld", seconds * 1e6, algbw, algbw * 2 * (ranks - 1) / ranks, wrong);
    puts("");
    free(send), free(receive);
    while (getenv("HANG")) signal(SIGTERM, SIG_IGN), pause();
  }
  puts("# Out of bounds values : 0 OK\n# Avg bus bandwidth    : 0");
  return MPI_Finalize();
}
