// Processes: "process PID [MIB [BUSY]]". Every line that applies is one entry.
#include "standin.h"

#include <limits.h>

static nvmlReturn_t list(device_t device, const char *key, unsigned int *count, nvmlProcessInfo_t *infos) {
    unsigned int room = *count;
    *count = 0;
    for (const struct line *line = lines; line < lines + line_count; line++) {
        if (!applies(line, device, key, now) || (*count)++ >= room) continue;
        unsigned long long bytes = line->value_count > 1 ? (unsigned long long)(line->values[1] * MIB) : ULLONG_MAX;
        *infos++ = (nvmlProcessInfo_t){line->values[0], bytes, 0xFFFFFFFF, 0xFFFFFFFF};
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

nvmlReturn_t nvmlDeviceGetProcessUtilization(nvmlDevice_t asked, nvmlProcessUtilizationSample_t *samples,
                                             unsigned int *count, unsigned long long last_seen) {
    ENTER_DEVICE(asked);
    if (partitioned(device)) return NVML_ERROR_NOT_SUPPORTED;
    if (timestamp(now) <= last_seen) return NVML_ERROR_NOT_FOUND;
    unsigned int room = samples ? *count : 0;
    *count = 0;
    for (const struct line *line = lines; line < lines + line_count; line++) {
        if (!strstr(line->key, "process") || !applies(line, device, line->key, now)) continue;
        if (line->value_count < 3 || (*count)++ >= room) continue;
        *samples++ = (nvmlProcessUtilizationSample_t){.pid = line->values[0], .timeStamp = timestamp(now), .smUtil = line->values[2]};
    }
    if (!*count) return NVML_ERROR_NOT_FOUND;
    return *count > room ? NVML_ERROR_INSUFFICIENT_SIZE : NVML_SUCCESS;
}
