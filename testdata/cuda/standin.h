// A stand-in for libcuda.so.1 that does the kernels' work in host memory. docs/development/testing.md describes it.
#ifndef STANDIN_H
#define STANDIN_H

#include <stddef.h>
#include <stdint.h>

// With NVIDIA's header, the compiler holds every function here to its real signature.
#ifdef WITH_CUDA_H
#include <cuda.h>
#else
typedef int CUresult, CUdevice, CUdevice_attribute;
typedef unsigned long long CUdeviceptr;
typedef struct CUctx_st *CUcontext;
typedef struct CUmod_st *CUmodule;
typedef struct CUfunc_st *CUfunction;
typedef struct CUevent_st *CUevent;
typedef struct CUstream_st *CUstream;
typedef struct { char bytes[16]; } CUuuid;
#endif

enum { MOST_DEVICES = 16, MOST_ALLOCATIONS = 16, MIB = 1 << 20 };
enum { OK = 0, INVALID_VALUE = 1, OUT_OF_MEMORY = 2, NO_DEVICE = 100, INVALID_CONTEXT = 201, NOT_FOUND = 500, ILLEGAL_ADDRESS = 700 };

struct allocation { char *start; size_t bytes; };

// What an operation last did. Each gives the same result when repeated, so a repeat only takes time.
struct operation { uint64_t what, size, arguments[3]; };

struct CUctx_st {
    int ordinal, references;
    CUresult fault; // lasts until the context is released
    double seconds; // the clock that events read
    size_t used;
    int allocated, events;
    struct allocation allocations[MOST_ALLOCATIONS];
    struct CUevent_st { double seconds; } event[2];
    struct operation last;
};

extern __thread CUcontext current;

const char *setting(int ordinal, const char *key, const char *name);
double number(int ordinal, const char *key, double otherwise);
CUresult injected(int ordinal, const char *function);
void *resolve(CUdeviceptr address, size_t bytes);
int repeats(struct operation operation);
void spoil(const char *operation, uint32_t *words, size_t count);

#define ENTER(ordinal) do { CUresult r = injected(ordinal, __func__); if (r) return r; } while (0)
#define ENTER_CONTEXT() do { if (!current) return INVALID_CONTEXT; if (current->fault) return current->fault; ENTER(current->ordinal); } while (0)

#endif
