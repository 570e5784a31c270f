#include <stdlib.h>
#include <string.h>

#include "standin.h"

static size_t free_bytes(void) { return number(current->ordinal, "free_mib", 32) * MIB - current->used; }

static CUresult allocate(void **start, size_t bytes) {
    if (!bytes || current->allocated == MOST_ALLOCATIONS) return INVALID_VALUE;
    if (!(*start = malloc(bytes))) return OUT_OF_MEMORY;
    current->allocations[current->allocated++] = (struct allocation){*start, bytes};
    return OK;
}

// Returns the host memory behind a range, if one allocation holds all of it.
void *resolve(CUdeviceptr address, size_t bytes) {
    for (int i = 0; i < current->allocated; i++) {
        CUdeviceptr start = (uintptr_t)current->allocations[i].start;
        if (address >= start && address + bytes <= start + current->allocations[i].bytes) return (void *)(uintptr_t)address;
    }
    return NULL;
}

int repeats(struct operation operation) {
    int same = !memcmp(&operation, &current->last, sizeof operation);
    current->last = operation;
    return same;
}

CUresult cuMemGetInfo_v2(size_t *available, size_t *total) {
    ENTER_CONTEXT();
    *available = free_bytes();
    *total = *available + current->used;
    return OK;
}

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t bytes) {
    ENTER_CONTEXT();
    if (bytes > free_bytes()) return OUT_OF_MEMORY;
    current->used += bytes;
    void *start = NULL;
    CUresult result = allocate(&start, bytes);
    *address = (uintptr_t)start;
    return result;
}

CUresult cuMemAllocHost_v2(void **start, size_t bytes) {
    ENTER_CONTEXT();
    return allocate(start, bytes);
}

CUresult cuMemsetD32_v2(CUdeviceptr address, unsigned int word, size_t count) {
    ENTER_CONTEXT();
    uint32_t *words = resolve(address, 4 * count);
    if (!words) return INVALID_VALUE;
    current->last = (struct operation){0};
    for (size_t i = 0; i < count; i++) words[i] = word;
    return OK;
}

static CUresult copy(void *to, const void *from, size_t bytes) {
    if (!to || !from) return INVALID_VALUE;
    current->last = (struct operation){0};
    memcpy(to, from, bytes);
    return OK;
}

CUresult cuMemcpyDtoH_v2(void *to, CUdeviceptr from, size_t bytes) {
    ENTER_CONTEXT();
    return copy(to, resolve(from, bytes), bytes);
}

CUresult cuMemcpyHtoD_v2(CUdeviceptr to, const void *from, size_t bytes) {
    ENTER_CONTEXT();
    return copy(resolve(to, bytes), from, bytes);
}

// Both ends must be CUDA's own memory: a copy from pageable memory would not measure the link.
static CUresult transfer(const char *name, double usual_rate, CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
    void *target = resolve(to, bytes), *source = resolve(from, bytes);
    if (!target || !source || stream) return INVALID_VALUE;
    current->seconds += bytes / (1e9 * number(current->ordinal, name, usual_rate));
    if (!repeats((struct operation){(uintptr_t)name, bytes, {to, from}}) && !setting(current->ordinal, "skip", name)) {
        memcpy(target, source, bytes);
        spoil(name, target, bytes / 4);
    }
    return OK;
}

CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void *from, size_t bytes, CUstream stream) {
    ENTER_CONTEXT();
    return transfer("pcie_to_device", 12, to, (uintptr_t)from, bytes, stream);
}

CUresult cuMemcpyDtoHAsync_v2(void *to, CUdeviceptr from, size_t bytes, CUstream stream) {
    ENTER_CONTEXT();
    return transfer("pcie_to_host", 13, (uintptr_t)to, from, bytes, stream);
}
