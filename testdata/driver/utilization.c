// Utilisation and its sample buffer. MIG takes both away.
#include "standin.h"

enum { SAMPLES_PER_SECOND = 6, BUFFERED_SAMPLES = 71 };

static nvmlReturn_t percent(device_t device, const char *key, unsigned int *out) {
    return partitioned(device) ? NVML_ERROR_NOT_SUPPORTED : read_uint(device, key, 1, out);
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t asked, nvmlUtilization_t *utilization) {
    ENTER_DEVICE(asked);
    utilization->memory = value_or(device, "memory_busy", 0);
    return percent(device, "busy", &utilization->gpu);
}

nvmlReturn_t nvmlDeviceGetEncoderUtilization(nvmlDevice_t asked, unsigned int *utilization, unsigned int *period) {
    ENTER_DEVICE(asked);
    *period = 1000000 / SAMPLES_PER_SECOND;
    return percent(device, "encoder", utilization);
}

nvmlReturn_t nvmlDeviceGetDecoderUtilization(nvmlDevice_t asked, unsigned int *utilization, unsigned int *period) {
    ENTER_DEVICE(asked);
    *period = 1000000 / SAMPLES_PER_SECOND;
    return percent(device, "decoder", utilization);
}

// The samples come newest first, as the header promises no order.
nvmlReturn_t nvmlDeviceGetSamples(nvmlDevice_t asked, nvmlSamplingType_t type, unsigned long long last_seen,
                                  nvmlValueType_t *value_type, unsigned int *count, nvmlSample_t *samples) {
    ENTER_DEVICE(asked);
    unsigned int current, filled = 0;
    if (type != NVML_GPU_UTILIZATION_SAMPLES) return NVML_ERROR_NOT_SUPPORTED;
    TRY(percent(device, "busy", &current));
    *value_type = NVML_VALUE_TYPE_UNSIGNED_INT;
    if (!samples) {
        *count = BUFFERED_SAMPLES;
        return NVML_SUCCESS;
    }
    if (!*count) return NVML_ERROR_INVALID_ARGUMENT;
    for (long step = now * SAMPLES_PER_SECOND; step >= 0 && filled < *count; step--) {
        unsigned long long ended = timestamp((double)step / SAMPLES_PER_SECOND);
        if (ended <= last_seen) break;
        double busy = current;
        value_at(device, "busy", (step - 0.5) / SAMPLES_PER_SECOND, &busy);
        samples[filled++] = (nvmlSample_t){.timeStamp = ended, .sampleValue.uiVal = busy};
    }
    *count = filled;
    return filled ? NVML_SUCCESS : NVML_ERROR_NOT_FOUND;
}
