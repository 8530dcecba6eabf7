/* Prints the float32 operations a second that all threads reach when they only multiply and add registers. */
#include <omp.h>
#include <stdio.h>

#ifdef __AVX512F__
#define LANES 16
#else
#define LANES 8
#endif
#define CHAINS 12 /* Enough independent sums to keep every unit busy. */
#define STEPS 200000000L

typedef float vector __attribute__((vector_size(4 * LANES)));
volatile float factor = 0.5f, sink;

int main(void) {
    double start = omp_get_wtime();
#pragma omp parallel
    {
        vector sums[CHAINS], half = (vector){0} + factor;
        for (int chain = 0; chain < CHAINS; chain++) sums[chain] = half + (float)chain;
        for (long step = 0; step < STEPS; step++)
#pragma GCC unroll 12
            for (int chain = 0; chain < CHAINS; chain++) sums[chain] = sums[chain] * half + half;
        vector total = {0};
        for (int chain = 0; chain < CHAINS; chain++) total += sums[chain];
        for (int lane = 0; lane < LANES; lane++) sink = total[lane];
    }
    printf("%f\n", 2.0 * LANES * CHAINS * STEPS * omp_get_max_threads() / (omp_get_wtime() - start));
}
