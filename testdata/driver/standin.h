// A stand-in for libnvidia-ml.so.1 that plays a scenario file (docs/development/testing.md).
// It compiles against go-nvml's nvml.h and NVIDIA's own, which check every signature.
#pragma once

#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#pragma GCC visibility push(hidden)

enum { MAX_GPUS = 256, MIG_SLOTS = 7, MAX_WORDS = 64, WHOLE_GPU = -1 };

#define MIB 1048576.0
#define COUNT(array) (sizeof(array) / sizeof *(array))

// A handle is a pointer in NVIDIA's header, and a struct around that pointer in go-nvml's copy.
#define POINTER(handle) (*(void **)&(handle))

typedef struct nvmlDevice_st {
    int gpu, slot;
} *device_t;

struct range {
    double first, last;
};

// One line of the scenario: [at FROM[-UNTIL]] [gpu RANGE] [mig RANGE] KEY WORD...
struct line {
    char *source, *text; // the whole line, and what follows the key
    const char *key;
    struct range time, gpus, slots;
    bool names_gpu;
    char **words;
    int word_count;

    double *values, step, rate;
    int value_count;
    bool counts;
    nvmlReturn_t error;

    const struct line *earlier; // with the same key
    bool fired[MAX_GPUS];       // of an xid line
};

// parse.c
_Noreturn void die(const char *problem, const char *subject);
bool parse_line(const char *source, struct line *line);
void free_line(struct line *line);

// scenario.c
extern struct line *lines;
extern int line_count;
extern double now; // seconds since the first call
const char *scenario_path(void);
void refresh(void);
unsigned long long timestamp(double seconds);
bool applies(const struct line *line, device_t device, const char *key, double when);
const struct line *last_with(const char *key);
const struct line *find(device_t device, const char *key);
nvmlReturn_t value_at(device_t device, const char *key, double when, double *value);
nvmlReturn_t read_uint(device_t device, const char *key, double scale, unsigned int *out);
nvmlReturn_t read_ull(device_t device, const char *key, double scale, unsigned long long *out);
double value_or(device_t device, const char *key, double otherwise);
const char *text_or(device_t device, const char *key, const char *otherwise);

// calls.c
nvmlReturn_t enter(const char *function, device_t device);
void pause_unlocked(double ms);
void leave(nvmlReturn_t *unused);

// utilization.c
void buffer_samples(double until);

// devices.c
device_t handle_of(int gpu, int slot);
bool exists(device_t device);
bool partitioned(device_t device);
int driver_release(void);

// Opens every exported function: it takes the lock until the function returns,
// and plays the scenario's faults. The device is NULL for a system call.
#define ENTER(device)                                                               \
    __attribute__((cleanup(leave))) nvmlReturn_t entered = enter(__func__, device); \
    if (entered != NVML_SUCCESS) return entered

// ENTER for a function that is given a device, which it then knows as `device`.
#define ENTER_DEVICE(asked)           \
    device_t device = POINTER(asked); \
    ENTER(device)

#define TRY(call)                                  \
    do {                                           \
        nvmlReturn_t result = (call);              \
        if (result != NVML_SUCCESS) return result; \
    } while (0)

#pragma GCC visibility pop
