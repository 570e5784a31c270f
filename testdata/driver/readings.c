// Readings that have a function of their own, converted to the driver's units.
#include "standin.h"

#define READING(function, type, reader, key, scale)         \
    nvmlReturn_t function(nvmlDevice_t asked, type *out) {  \
        ENTER_DEVICE(asked);                                \
        return reader(device, key, scale, out);             \
    }

READING(nvmlDeviceGetPowerUsage, unsigned int, read_uint, "power", 1000)
READING(nvmlDeviceGetEnforcedPowerLimit, unsigned int, read_uint, "power_limit", 1000)
READING(nvmlDeviceGetPowerManagementDefaultLimit, unsigned int, read_uint, "power_default", 1000)
READING(nvmlDeviceGetTotalEnergyConsumption, unsigned long long, read_ull, "energy", 1000)
READING(nvmlDeviceGetFanSpeed, unsigned int, read_uint, "fan", 1)
READING(nvmlDeviceGetPerformanceState, nvmlPstates_t, read_uint, "pstate", 1)
READING(nvmlDeviceGetCurrentClocksEventReasons, unsigned long long, read_ull, "reasons", 1)
READING(nvmlDeviceGetCurrentClocksThrottleReasons, unsigned long long, read_ull, "reasons", 1)
READING(nvmlDeviceGetCurrPcieLinkGeneration, unsigned int, read_uint, "pcie_gen", 1)
READING(nvmlDeviceGetCurrPcieLinkWidth, unsigned int, read_uint, "pcie_width", 1)
READING(nvmlDeviceGetMaxPcieLinkGeneration, unsigned int, read_uint, "pcie_max_gen", 1)
READING(nvmlDeviceGetMaxPcieLinkWidth, unsigned int, read_uint, "pcie_max_width", 1)
READING(nvmlDeviceGetGpuMaxPcieLinkGeneration, unsigned int, read_uint, "pcie_card_gen", 1)
READING(nvmlDeviceGetPcieReplayCounter, unsigned int, read_uint, "pcie_replays", 1)

// With no line of its own, the requested limit is the enforced one. A laptop has none.
nvmlReturn_t nvmlDeviceGetPowerManagementLimit(nvmlDevice_t asked, unsigned int *limit) {
    ENTER_DEVICE(asked);
    if (find(device, "power_limit_set")) return read_uint(device, "power_limit_set", 1000, limit);
    if (strstr(text_or(device, "name", ""), "Laptop")) return NVML_ERROR_NOT_SUPPORTED;
    return read_uint(device, "power_limit", 1000, limit);
}

nvmlReturn_t nvmlDeviceGetPowerManagementLimitConstraints(nvmlDevice_t asked, unsigned int *min, unsigned int *max) {
    ENTER_DEVICE(asked);
    TRY(read_uint(device, "power_min", 1000, min));
    return read_uint(device, "power_max", 1000, max);
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t asked, nvmlMemory_v2_t *memory) {
    ENTER_DEVICE(asked);
    if (memory->version != nvmlMemory_v2) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    TRY(read_ull(device, "memory_total", MIB, &memory->total));
    TRY(read_ull(device, "memory_used", MIB, &memory->used));
    memory->reserved = value_or(device, "memory_reserved", 0) * MIB;
    memory->free = memory->total - memory->used - memory->reserved;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t asked, nvmlMemory_t *memory) {
    ENTER_DEVICE(asked);
    TRY(read_ull(device, "memory_total", MIB, &memory->total));
    TRY(read_ull(device, "memory_used", MIB, &memory->used));
    memory->used += value_or(device, "memory_reserved", 0) * MIB;
    memory->free = memory->total - memory->used;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t asked, nvmlTemperatureSensors_t sensor, unsigned int *celsius) {
    ENTER_DEVICE(asked);
    if (sensor != NVML_TEMPERATURE_GPU) return NVML_ERROR_INVALID_ARGUMENT;
    return read_uint(device, "temperature", 1, celsius);
}

nvmlReturn_t nvmlDeviceGetTemperatureV(nvmlDevice_t asked, nvmlTemperature_t *temperature) {
    ENTER_DEVICE(asked);
    if (temperature->version != nvmlTemperature_v1) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    if (temperature->sensorType != NVML_TEMPERATURE_GPU) return NVML_ERROR_INVALID_ARGUMENT;
    double celsius;
    TRY(value_at(device, "temperature", now, &celsius));
    temperature->temperature = celsius;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMarginTemperature(nvmlDevice_t asked, nvmlMarginTemperature_t *margin) {
    ENTER_DEVICE(asked);
    if (margin->version != nvmlMarginTemperature_v1) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    double celsius;
    TRY(value_at(device, "margin", now, &celsius));
    margin->marginTemperature = celsius;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetTemperatureThreshold(nvmlDevice_t asked, nvmlTemperatureThresholds_t type, unsigned int *celsius) {
    ENTER_DEVICE(asked);
    switch (type) {
    case NVML_TEMPERATURE_THRESHOLD_SHUTDOWN: return read_uint(device, "temperature_shutdown", 1, celsius);
    case NVML_TEMPERATURE_THRESHOLD_SLOWDOWN: return read_uint(device, "temperature_slowdown", 1, celsius);
    case NVML_TEMPERATURE_THRESHOLD_GPU_MAX: return read_uint(device, "temperature_max", 1, celsius);
    case NVML_TEMPERATURE_THRESHOLD_ACOUSTIC_CURR: return read_uint(device, "temperature_target", 1, celsius);
    default: return NVML_ERROR_NOT_SUPPORTED;
    }
}

nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t asked, nvmlClockType_t type, unsigned int *mhz) {
    ENTER_DEVICE(asked);
    return read_uint(device, type == NVML_CLOCK_MEM ? "memory_clock" : "sm_clock", 1, mhz);
}

nvmlReturn_t nvmlDeviceGetMaxClockInfo(nvmlDevice_t asked, nvmlClockType_t type, unsigned int *mhz) {
    ENTER_DEVICE(asked);
    return read_uint(device, type == NVML_CLOCK_MEM ? "max_memory_clock" : "max_sm_clock", 1, mhz);
}

nvmlReturn_t nvmlDeviceGetPcieThroughput(nvmlDevice_t asked, nvmlPcieUtilCounter_t counter, unsigned int *kilobytes) {
    ENTER_DEVICE(asked);
    TRY(read_uint(device, counter == NVML_PCIE_UTIL_TX_BYTES ? "pcie_tx" : "pcie_rx", 1000, kilobytes));
    if (!*kilobytes && !find(NULL, "clock")) pause_unlocked(202); // the library waits for the counter to move
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetNvLinkState(nvmlDevice_t asked, unsigned int link, nvmlEnableState_t *active) {
    ENTER_DEVICE(asked);
    unsigned int links;
    TRY(read_uint(device, "nvlinks", 1, &links));
    if (link >= links) return NVML_ERROR_INVALID_ARGUMENT;
    *active = link < value_or(device, "nvlinks_up", links) ? NVML_FEATURE_ENABLED : NVML_FEATURE_DISABLED;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetEccMode(nvmlDevice_t asked, nvmlEnableState_t *current, nvmlEnableState_t *pending) {
    ENTER_DEVICE(asked);
    TRY(read_uint(device, "ecc", 1, current));
    *pending = *current;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetGridLicensableFeatures_v4(nvmlDevice_t asked, nvmlGridLicensableFeatures_t *features) {
    ENTER_DEVICE(asked);
    unsigned int licensing;
    TRY(read_uint(device, "licensing", 1, &licensing));
    *features = (nvmlGridLicensableFeatures_t){.isGridLicenseSupported = licensing, .licensableFeaturesCount = licensing};
    features->gridLicensableFeatures[0].featureCode = NVML_GRID_LICENSE_FEATURE_CODE_VGPU;
    features->gridLicensableFeatures[0].featureState = value_or(device, "licensed", 0);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetTotalEccErrors(nvmlDevice_t asked, nvmlMemoryErrorType_t type, nvmlEccCounterType_t counter,
                                         unsigned long long *count) {
    ENTER_DEVICE(asked);
    if (!value_or(device, "ecc", 0) || counter != NVML_VOLATILE_ECC) return NVML_ERROR_NOT_SUPPORTED;
    return read_ull(device, type == NVML_MEMORY_ERROR_TYPE_CORRECTED ? "ecc_corrected" : "ecc_uncorrected", 1, count);
}

nvmlReturn_t nvmlDeviceGetRemappedRows(nvmlDevice_t asked, unsigned int *correctable, unsigned int *uncorrectable,
                                       unsigned int *pending, unsigned int *failed) {
    ENTER_DEVICE(asked);
    if (partitioned(device)) return NVML_ERROR_NOT_SUPPORTED;
    TRY(read_uint(device, "remapped_correctable", 1, correctable));
    *uncorrectable = value_or(device, "remapped_uncorrectable", 0);
    *pending = value_or(device, "remap_pending", 0);
    *failed = value_or(device, "remap_failed", 0);
    return NVML_SUCCESS;
}
