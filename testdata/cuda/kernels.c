// Each function does what its namesake in internal/bench/kernels.ptx does, and returns 0 for an access out of bounds.
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "standin.h"

enum { BLOCK_THREADS = 256, BLOCK_WORDS = 4096, WARP_WORDS = 512, CHAINS = 8, STEPS_PER_LOOP = 32 };

static int memory_write(const uint64_t *arguments, size_t blocks) {
    size_t count = blocks * BLOCK_WORDS;
    uint32_t *target = resolve(arguments[0], 4 * count);
    if (!target) return 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t x = (uint32_t)i * 0x9E3779B1u;
        target[i] = x ^ x >> 15;
    }
    spoil(__func__, target, count);
    return 1;
}

static int memory_read(const uint64_t *arguments, size_t blocks) {
    size_t count = blocks * BLOCK_WORDS, warps = count / WARP_WORDS;
    uint32_t *source = resolve(arguments[0], 4 * count), *sums = resolve(arguments[1], 4 * warps);
    if (!source || !sums) return 0;
    memset(sums, 0, 4 * warps);
    for (size_t i = 0; i < count; i++) sums[i / WARP_WORDS] += source[i];
    spoil(__func__, sums, warps);
    return 1;
}

static int memory_copy(const uint64_t *arguments, size_t blocks) {
    size_t count = blocks * BLOCK_WORDS;
    uint32_t *source = resolve(arguments[0], 4 * count), *target = resolve(arguments[1], 4 * count);
    if (!source || !target) return 0;
    memcpy(target, source, 4 * count);
    spoil(__func__, target, count);
    return 1;
}

static int fp32(const uint64_t *arguments, size_t blocks) {
    size_t threads = blocks * BLOCK_THREADS;
    uint32_t *target = resolve(arguments[0], 4 * threads), lanes[32] = {0}, bits;
    if (!target) return 0;
    float scale;
    memcpy(&scale, &arguments[1], 4);
    for (int chain = 0; chain < 32 * CHAINS; chain++) {
        float x = 1 + chain / 256.0f;
        for (uint64_t step = 0; step < arguments[2] * STEPS_PER_LOOP; step++) x = fmaf(x, scale, 0x1p-12f);
        memcpy(&bits, &x, 4);
        lanes[chain / CHAINS] += bits;
    }
    for (size_t i = 0; i < threads; i++) target[i] = lanes[i % 32];
    spoil(__func__, target, threads);
    return 1;
}

static struct CUfunc_st {
    const char *name;
    int (*run)(const uint64_t *, size_t);
    size_t argument_bytes[3];
    double usual_rate, work_per_block; // in the rate's unit, times a second
} kernels[] = {
    {"memory_read", memory_read, {8, 8}, 300, 4e-9 * BLOCK_WORDS},
    {"memory_write", memory_write, {8}, 280, 4e-9 * BLOCK_WORDS},
    {"memory_copy", memory_copy, {8, 8}, 270, 8e-9 * BLOCK_WORDS},
    {"fp32", fp32, {8, 4, 4}, 1.44, 2e-12 * BLOCK_THREADS * CHAINS * STEPS_PER_LOOP}, // for each loop
};

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
    ENTER_CONTEXT();
    for (size_t i = 0; i < sizeof kernels / sizeof *kernels; i++) {
        char entry[64];
        snprintf(entry, sizeof entry, ".entry %s(", kernels[i].name);
        if (!strstr(image, entry)) return NOT_FOUND;
    }
    *module = (CUmodule)current;
    return OK;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
    ENTER_CONTEXT();
    for (size_t i = 0; module == (CUmodule)current && i < sizeof kernels / sizeof *kernels; i++) {
        if (!strcmp(kernels[i].name, name)) {
            *function = &kernels[i];
            return OK;
        }
    }
    return NOT_FOUND;
}

CUresult cuLaunchKernel(CUfunction kernel, unsigned int blocks, unsigned int grid_y, unsigned int grid_z, unsigned int block_x,
                        unsigned int block_y, unsigned int block_z, unsigned int shared, CUstream stream, void **parameters, void **extra) {
    ENTER_CONTEXT();
    if (!blocks || block_x != BLOCK_THREADS || grid_y * grid_z * block_y * block_z != 1 || shared || stream || extra) return INVALID_VALUE;
    struct operation launch = {(uintptr_t)kernel, blocks, {0}};
    for (int i = 0; i < 3 && kernel->argument_bytes[i]; i++) memcpy(&launch.arguments[i], parameters[i], kernel->argument_bytes[i]);
    double work = kernel->work_per_block * blocks * (kernel->run == fp32 ? launch.arguments[2] : 1);
    // For its first 50 ms a context runs at half speed, as a GPU does that has to raise its clocks.
    current->seconds += work / number(current->ordinal, kernel->name, kernel->usual_rate) * (current->seconds < 0.05 ? 2 : 1);
    if (!repeats(launch) && !setting(current->ordinal, "skip", kernel->name) && !kernel->run(launch.arguments, blocks)) {
        current->fault = ILLEGAL_ADDRESS;
    }
    return OK;
}
