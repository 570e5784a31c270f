#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "standin.h"

__thread CUcontext current;
static struct CUctx_st contexts[MOST_DEVICES];

// A device is not its ordinal here, so that a caller who confuses the two fails.
enum { FIRST_DEVICE = 100 };
#define ENTER_DEVICE(device) \
    int ordinal = (device) - FIRST_DEVICE; \
    if (ordinal < 0 || ordinal >= number(-1, "devices", 1)) return INVALID_VALUE; \
    ENTER(ordinal)

CUresult cuInit(unsigned int flags) {
    ENTER(-1);
    return flags ? INVALID_VALUE : number(-1, "devices", 1) ? OK : NO_DEVICE;
}

CUresult cuGetErrorName(CUresult error, const char **name) {
    switch ((int)error) {
    case OUT_OF_MEMORY: *name = "CUDA_ERROR_OUT_OF_MEMORY"; return OK;
    case NO_DEVICE: *name = "CUDA_ERROR_NO_DEVICE"; return OK;
    case ILLEGAL_ADDRESS: *name = "CUDA_ERROR_ILLEGAL_ADDRESS"; return OK;
    }
    *name = NULL;
    return INVALID_VALUE;
}

CUresult cuDeviceGetCount(int *count) {
    ENTER(-1);
    *count = number(-1, "devices", 1);
    return OK;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
    ENTER(ordinal);
    *device = FIRST_DEVICE + ordinal;
    return OK;
}

CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice device) {
    ENTER_DEVICE(device);
    char made[64];
    snprintf(made, sizeof made, "GPU-00000000-0000-0000-0000-%012d", ordinal);
    const char *text = (setting(ordinal, "uuid", NULL) ?: made) + strlen("GPU");
    for (int i = 0; i < 16; i++, text += 2) {
        text += *text == '-';
        sscanf(text, "%2hhx", (unsigned char *)&uuid->bytes[i]);
    }
    return OK;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
    ENTER_DEVICE(device);
    static const struct { int attribute; const char *key; int otherwise; } known[] = {
        {13, "sm_khz", 1500000}, {16, "sms", 4}, {18, "integrated", 0}, {36, "memory_khz", 5000000},
        {37, "bus_bits", 256}, {38, "l2_bytes", MIB}, {75, "major", 8}, {76, "minor", 6},
    };
    for (size_t i = 0; i < sizeof known / sizeof *known; i++) {
        if (known[i].attribute == (int)attribute) {
            *value = number(ordinal, known[i].key, known[i].otherwise);
            return *value < 0 ? INVALID_VALUE : OK;
        }
    }
    return INVALID_VALUE;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    ENTER_DEVICE(device);
    *context = &contexts[ordinal];
    (*context)->ordinal = ordinal;
    (*context)->references++;
    return OK;
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) {
    ENTER_DEVICE(device);
    CUcontext context = &contexts[ordinal];
    if (--context->references == 0) {
        for (int i = 0; i < context->allocated; i++) free(context->allocations[i].start);
        memset(context, 0, sizeof *context);
    }
    return OK;
}

CUresult cuCtxSetCurrent(CUcontext context) {
    current = context;
    return OK;
}

CUresult cuEventCreate(CUevent *event, unsigned int flags) {
    ENTER_CONTEXT();
    if (flags || current->events == 2) return INVALID_VALUE;
    *event = &current->event[current->events++];
    return OK;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
    ENTER_CONTEXT();
    event->seconds = current->seconds;
    return stream ? INVALID_VALUE : OK;
}

CUresult cuEventSynchronize(CUevent event) {
    ENTER_CONTEXT();
    return event ? OK : INVALID_VALUE;
}

CUresult cuEventElapsedTime_v2(float *milliseconds, CUevent start, CUevent end) {
    ENTER_CONTEXT();
    *milliseconds = 1000 * (end->seconds - start->seconds);
    return OK;
}

#ifndef WITH_CUDA_H // which renames these to the above
CUresult cuDeviceGetUuid(CUuuid *, CUdevice) __attribute__((alias("cuDeviceGetUuid_v2")));
CUresult cuDevicePrimaryCtxRelease(CUdevice) __attribute__((alias("cuDevicePrimaryCtxRelease_v2")));
CUresult cuEventElapsedTime(float *, CUevent, CUevent) __attribute__((alias("cuEventElapsedTime_v2")));
#endif
