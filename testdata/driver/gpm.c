// GPM: a sample is a moment, and a metric is the key's mean between two of them.
#include "standin.h"

enum { POINTS_IN_A_MEAN = 12 };

struct moment {
    device_t device;
    double time;
};

static const struct {
    const char *key;
    double scale;
} metrics[] = {
    [NVML_GPM_METRIC_GRAPHICS_UTIL] = {"gpm_busy", 1},
    [NVML_GPM_METRIC_SM_UTIL] = {"sm_active", 1},
    [NVML_GPM_METRIC_SM_OCCUPANCY] = {"occupancy", 1},
    [NVML_GPM_METRIC_INTEGER_UTIL] = {"integer", 1},
    [NVML_GPM_METRIC_ANY_TENSOR_UTIL] = {"tensor", 1},
    [NVML_GPM_METRIC_DRAM_BW_UTIL] = {"dram", 1},
    [NVML_GPM_METRIC_FP64_UTIL] = {"fp64", 1},
    [NVML_GPM_METRIC_FP32_UTIL] = {"fp32", 1},
    [NVML_GPM_METRIC_FP16_UTIL] = {"fp16", 1},
    [NVML_GPM_METRIC_PCIE_TX_PER_SEC] = {"pcie_tx", 1e6 / MIB},
    [NVML_GPM_METRIC_PCIE_RX_PER_SEC] = {"pcie_rx", 1e6 / MIB},
    [NVML_GPM_METRIC_NVLINK_TOTAL_RX_PER_SEC] = {"nvlink_rx", 1},
    [NVML_GPM_METRIC_NVLINK_TOTAL_TX_PER_SEC] = {"nvlink_tx", 1},
};

nvmlReturn_t nvmlGpmQueryDeviceSupport(nvmlDevice_t asked, nvmlGpmSupport_t *support) {
    ENTER_DEVICE(asked);
    if (support->version != NVML_GPM_SUPPORT_VERSION) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    support->isSupportedDevice = value_or(device, "gpm", 0);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlGpmSampleAlloc(nvmlGpmSample_t *sample) {
    ENTER(NULL);
    POINTER(*sample) = calloc(1, sizeof(struct moment));
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlGpmSampleFree(nvmlGpmSample_t sample) {
    ENTER(NULL);
    free(POINTER(sample));
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlGpmSampleGet(nvmlDevice_t asked, nvmlGpmSample_t sample) {
    ENTER_DEVICE(asked);
    if (!value_or(device, "gpm", 0) || partitioned(device)) return NVML_ERROR_NOT_SUPPORTED;
    *(struct moment *)POINTER(sample) = (struct moment){device, now};
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlGpmMigSampleGet(nvmlDevice_t asked, unsigned int instance_id, nvmlGpmSample_t sample) {
    ENTER_DEVICE(asked);
    if (!value_or(device, "gpm", 0)) return NVML_ERROR_NOT_SUPPORTED;
    for (int slot = 0; slot < MIG_SLOTS; slot++) {
        device_t instance = handle_of(device->gpu, slot);
        if (!exists(instance) || find(instance, "instance")->values[0] != instance_id) continue;
        *(struct moment *)POINTER(sample) = (struct moment){instance, now};
        return NVML_SUCCESS;
    }
    return NVML_ERROR_INVALID_ARGUMENT;
}

static nvmlReturn_t mean(const struct moment *from, const struct moment *to, nvmlGpmMetric_t *metric) {
    if (metric->metricId >= COUNT(metrics) || !metrics[metric->metricId].key) return NVML_ERROR_NOT_SUPPORTED;
    bool of_pcie = !strncmp(metrics[metric->metricId].key, "pcie_", strlen("pcie_"));
    if (of_pcie && !value_or(to->device, "gpm_pcie", 1)) return NVML_ERROR_NOT_SUPPORTED;
    double sum = 0, value, step = (to->time - from->time) / POINTS_IN_A_MEAN;
    for (int i = 0; i < POINTS_IN_A_MEAN; i++) {
        TRY(value_at(to->device, metrics[metric->metricId].key, from->time + (i + 0.5) * step, &value));
        sum += value;
    }
    metric->value = sum / POINTS_IN_A_MEAN * metrics[metric->metricId].scale;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlGpmMetricsGet(nvmlGpmMetricsGet_t *get) {
    const struct moment *from = POINTER(get->sample1), *to = POINTER(get->sample2);
    ENTER(to->device);
    if (get->version != NVML_GPM_METRICS_GET_VERSION) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    if (from->device != to->device || to->time - from->time <= 0.1)
        return NVML_ERROR_INVALID_ARGUMENT;
    for (unsigned int i = 0; i < get->numMetrics; i++)
        get->metrics[i].nvmlReturn = mean(from, to, &get->metrics[i]);
    return NVML_SUCCESS;
}
