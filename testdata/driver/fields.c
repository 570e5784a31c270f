// nvmlDeviceGetFieldValues, with the ids that the scenario's driver version has.
#include "standin.h"

#include <limits.h>

enum { FIRST_SLOWDOWN_ID_OF_R575 = 251, SLOWDOWN_COUNTERS = 3 };

static const struct field {
    unsigned int id;
    const char *key;
    double scale;
    nvmlValueType_t type;
} fields[] = {
    {NVML_FI_DEV_MEMORY_TEMP, "memory_temperature", 1, NVML_VALUE_TYPE_UNSIGNED_INT},
    {NVML_FI_DEV_TEMPERATURE_SHUTDOWN_TLIMIT, "margin_shutdown", 1, NVML_VALUE_TYPE_SIGNED_INT},
    {NVML_FI_DEV_TEMPERATURE_SLOWDOWN_TLIMIT, "margin_slowdown", 1, NVML_VALUE_TYPE_SIGNED_INT},
    {NVML_FI_DEV_TEMPERATURE_GPU_MAX_TLIMIT, "margin_max", 1, NVML_VALUE_TYPE_SIGNED_INT},
    {NVML_FI_DEV_PERF_POLICY_POWER, "power_cap_time", 1e9, NVML_VALUE_TYPE_UNSIGNED_LONG_LONG},
    {NVML_FI_DEV_PERF_POLICY_THERMAL, "soft_thermal_time", 1e9, NVML_VALUE_TYPE_UNSIGNED_LONG_LONG},
    {NVML_FI_DEV_PERF_POLICY_SYNC_BOOST, "sync_boost_time", 1e9, NVML_VALUE_TYPE_UNSIGNED_LONG_LONG},
    {NVML_FI_DEV_RETIRED_SBE, "retired_correctable", 1, NVML_VALUE_TYPE_UNSIGNED_INT},
    {NVML_FI_DEV_RETIRED_DBE, "retired_uncorrectable", 1, NVML_VALUE_TYPE_UNSIGNED_INT},
    {NVML_FI_DEV_RETIRED_PENDING, "retirement_pending", 1, NVML_VALUE_TYPE_UNSIGNED_INT},
    {NVML_FI_DEV_GET_GPU_RECOVERY_ACTION, "recovery_action", 1, NVML_VALUE_TYPE_UNSIGNED_INT},
    {NVML_FI_DEV_NVLINK_LINK_COUNT, "nvlinks", 1, NVML_VALUE_TYPE_UNSIGNED_INT},
    {NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_RX, "nvlink_received", 1024, NVML_VALUE_TYPE_UNSIGNED_LONG_LONG},
    {NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_TX, "nvlink_sent", 1024, NVML_VALUE_TYPE_UNSIGNED_LONG_LONG},
    {NVML_FI_DEV_NVLINK_ERROR_DL_REPLAY, "nvlink_errors", 0, NVML_VALUE_TYPE_UNSIGNED_LONG_LONG},
    {NVML_FI_DEV_NVLINK_ERROR_DL_RECOVERY, "nvlink_errors", 0, NVML_VALUE_TYPE_UNSIGNED_LONG_LONG},
    {NVML_FI_DEV_NVLINK_ERROR_DL_CRC, "nvlink_errors", 1, NVML_VALUE_TYPE_UNSIGNED_LONG_LONG},
    {NVML_FI_DEV_NVLINK_COUNT_LINK_RECOVERY_EVENTS, "nvlink_recoveries", 1, NVML_VALUE_TYPE_UNSIGNED_LONG_LONG},
};

static unsigned int first_slowdown_id(void) {
    if (driver_release() < 575000) return 0;
    return driver_release() < 580082 ? FIRST_SLOWDOWN_ID_OF_R575 : NVML_FI_DEV_CLOCKS_EVENT_REASON_SW_THERM_SLOWDOWN;
}

// Where these ids are not the counters they are settings, and answer all the same.
static nvmlReturn_t slowdown_counter(device_t device, unsigned int first_id, nvmlFieldValue_t *out) {
    static const char *const keys[] = {"soft_thermal_time", "hard_thermal_time", "power_brake_time"};
    out->valueType = NVML_VALUE_TYPE_UNSIGNED_LONG_LONG;
    out->value.ullVal = 700000;
    return first_id == first_slowdown_id() ? read_ull(device, keys[out->fieldId - first_id], 1e9, &out->value.ullVal) : NVML_SUCCESS;
}

// share is the part of a key's value that falls to the field's scope: traffic
// is spread over the links, and all errors are on the last one.
static double share(device_t device, const struct field *field, unsigned int scope) {
    if (strncmp(field->key, "nvlink_", strlen("nvlink_"))) return 1;
    double links = value_or(device, "nvlinks", 1);
    if (field->scale == 1024) return scope == UINT_MAX ? 1 : 1 / links;
    return scope == links - 1;
}

// With no line of its own, a link has the speed of the card's generation.
static nvmlReturn_t link_speed(device_t device, nvmlFieldValue_t *out) {
    const char *name = text_or(device, "name", "");
    out->valueType = NVML_VALUE_TYPE_UNSIGNED_INT;
    if (find(device, "nvlink_speed")) return read_uint(device, "nvlink_speed", 1, &out->value.uiVal);
    bool blackwell = strstr(name, "B200") || strstr(name, "B300"), hopper = strstr(name, "H100") || strstr(name, "H200");
    out->value.uiVal = blackwell ? 53125 : hopper ? 26562 : 25000;
    return value_or(device, "nvlinks", 0) ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
}

static nvmlReturn_t read_field(device_t device, nvmlFieldValue_t *out) {
    const unsigned int first_ids[] = {FIRST_SLOWDOWN_ID_OF_R575, NVML_FI_DEV_CLOCKS_EVENT_REASON_SW_THERM_SLOWDOWN};
    for (size_t i = 0; i < COUNT(first_ids); i++)
        if (out->fieldId - first_ids[i] < SLOWDOWN_COUNTERS) return slowdown_counter(device, first_ids[i], out);
    if (out->fieldId == NVML_FI_DEV_NVLINK_SPEED_MBPS_COMMON) return link_speed(device, out);

    for (const struct field *field = fields; field < fields + COUNT(fields); field++) {
        if (field->id != out->fieldId) continue;
        double value;
        TRY(value_at(device, field->key, now, &value));
        value *= field->scale * share(device, field, out->scopeId);
        out->valueType = field->type;
        out->value.ullVal = ULLONG_MAX; // what a narrow value leaves unused is not zero
        if (field->type == NVML_VALUE_TYPE_SIGNED_INT) out->value.siVal = value;
        else if (field->type == NVML_VALUE_TYPE_UNSIGNED_INT) out->value.uiVal = value;
        else out->value.ullVal = value + 0.5;
        if (field->id == NVML_FI_DEV_MEMORY_TEMP && driver_release() / 1000 == 545) { // it names the wrong type
            out->valueType = NVML_VALUE_TYPE_DOUBLE;
            out->value.ullVal = value;
        }
        return NVML_SUCCESS;
    }
    return NVML_ERROR_NOT_SUPPORTED;
}

nvmlReturn_t nvmlDeviceGetFieldValues(nvmlDevice_t asked, int count, nvmlFieldValue_t *values) {
    ENTER_DEVICE(asked);
    for (int i = 0; i < count; i++) {
        values[i].timestamp = value_or(device, "field_timestamps", 1) ? timestamp(now) : 0;
        values[i].nvmlReturn = read_field(device, &values[i]);
    }
    return NVML_SUCCESS;
}
