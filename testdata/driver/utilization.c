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

static struct ring {
    long next; // the first step that is not in it
    nvmlSample_t samples[BUFFERED_SAMPLES];
} rings[MAX_GPUS];

// A step keeps the value and the stamp that it had, whatever the scenario says later.
static void fill(device_t device, double until) {
    struct ring *ring = &rings[device->gpu];
    long last = until * SAMPLES_PER_SECOND;
    if (ring->next > last + 1 + SAMPLES_PER_SECOND) *ring = (struct ring){0}; // a clock line has gone back
    if (ring->next <= last - BUFFERED_SAMPLES) ring->next = last - BUFFERED_SAMPLES + 1;
    for (; ring->next <= last; ring->next++) {
        double busy = value_or(device, "busy", 0);
        value_at(device, "busy", (ring->next - 0.5) / SAMPLES_PER_SECOND, &busy);
        ring->samples[ring->next % BUFFERED_SAMPLES] =
            (nvmlSample_t){.timeStamp = timestamp((double)ring->next / SAMPLES_PER_SECOND), .sampleValue.uiVal = busy};
    }
}

void buffer_samples(double until) {
    for (int gpu = 0; gpu < value_or(NULL, "gpus", 1) && gpu < MAX_GPUS; gpu++) fill(handle_of(gpu, WHOLE_GPU), until);
}

// The samples come in the order of the ring, not of time.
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
    fill(device, now);
    for (int i = 0; i < BUFFERED_SAMPLES && filled < *count; i++)
        if (rings[device->gpu].samples[i].timeStamp > last_seen) samples[filled++] = rings[device->gpu].samples[i];
    *count = filled;
    return filled ? NVML_SUCCESS : NVML_ERROR_NOT_FOUND;
}
