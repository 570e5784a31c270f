// Processes: "process PID [MIB [BUSY]]". Every line that applies is one entry.
#include "standin.h"

#include <limits.h>

enum { BUFFERED_SECONDS = 12, WIDE_ENTRY_BYTES = 32 };

static nvmlReturn_t list(device_t device, const char *key, unsigned int *count, nvmlProcessInfo_t *infos) {
    // The first releases of R535 had one more field in each entry, under the same function names.
    size_t entry_bytes = driver_release() >= 535000 && driver_release() < 535098 ? WIDE_ENTRY_BYTES : sizeof *infos;
    unsigned int room = *count;
    *count = 0;
    for (const struct line *line = lines; line < lines + line_count; line++) {
        if (!applies(line, device, key, now) || (*count)++ >= room) continue;
        unsigned long long bytes = line->value_count > 1 ? (unsigned long long)(line->values[1] * MIB) : ULLONG_MAX;
        memset(infos, 0, entry_bytes);
        *infos = (nvmlProcessInfo_t){line->values[0], bytes, 0xFFFFFFFF, 0xFFFFFFFF};
        infos = (nvmlProcessInfo_t *)((char *)infos + entry_bytes);
    }
    return *count > room ? NVML_ERROR_INSUFFICIENT_SIZE : NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t asked, unsigned int *count, nvmlProcessInfo_t *infos) {
    ENTER_DEVICE(asked);
    return list(device, "process", count, infos);
}

nvmlReturn_t nvmlDeviceGetGraphicsRunningProcesses_v3(nvmlDevice_t asked, unsigned int *count, nvmlProcessInfo_t *infos) {
    ENTER_DEVICE(asked);
    return list(device, "graphics_process", count, infos);
}

nvmlReturn_t nvmlDeviceGetMPSComputeRunningProcesses_v3(nvmlDevice_t asked, unsigned int *count, nvmlProcessInfo_t *infos) {
    ENTER_DEVICE(asked);
    return list(device, "mps_process", count, infos);
}

// An idle process has no sample, and the last sample of a busy one stays in the buffer for a while.
nvmlReturn_t nvmlDeviceGetProcessUtilization(nvmlDevice_t asked, nvmlProcessUtilizationSample_t *samples,
                                             unsigned int *count, unsigned long long last_seen) {
    ENTER_DEVICE(asked);
    if (partitioned(device)) return NVML_ERROR_NOT_SUPPORTED;
    unsigned int room = samples ? *count : 0;
    *count = 0;
    for (const struct line *line = lines; line < lines + line_count; line++) {
        double sampled = now < line->time.last ? now : line->time.last - 0.001;
        if (!strstr(line->key, "process") || !applies(line, device, line->key, sampled)) continue;
        if (now - sampled > BUFFERED_SECONDS || timestamp(sampled) <= last_seen) continue;
        if (line->value_count < 3 || !line->values[2] || (*count)++ >= room) continue;
        *samples++ = (nvmlProcessUtilizationSample_t){.pid = line->values[0], .timeStamp = timestamp(sampled), .smUtil = line->values[2]};
    }
    if (!*count) return NVML_ERROR_NOT_FOUND;
    return *count > room ? NVML_ERROR_INSUFFICIENT_SIZE : NVML_SUCCESS;
}
