// XID events. An xid line waits until its GPU has a listener, then fires once.
#include "standin.h"

enum { MAX_BURSTS = 256 };

typedef struct nvmlEventSet_st {
    device_t device;
    struct {
        unsigned int code, left;
    } bursts[MAX_BURSTS];
    int burst_count;
    struct nvmlEventSet_st *next;
} *set_t;

static set_t sets;

nvmlReturn_t nvmlEventSetCreate(nvmlEventSet_t *made) {
    ENTER(NULL);
    set_t set = calloc(1, sizeof *set);
    set->next = sets;
    POINTER(*made) = sets = set;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlEventSetFree(nvmlEventSet_t given) {
    ENTER(NULL);
    set_t set = POINTER(given), *link = &sets;
    while (*link != set) link = &(*link)->next;
    *link = set->next;
    free(set);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceRegisterEvents(nvmlDevice_t asked, unsigned long long types, nvmlEventSet_t given) {
    ENTER_DEVICE(asked);
    set_t set = POINTER(given);
    if (types != nvmlEventTypeXidCriticalError) return NVML_ERROR_NOT_SUPPORTED;
    if (set->device) die("not simulated", "two GPUs in one event set");
    set->device = device;
    return NVML_SUCCESS;
}

static void fire(device_t device) {
    for (struct line *line = lines; line < lines + line_count; line++) {
        if (!applies(line, device, "xid", now) || line->fired[device->gpu]) continue;
        line->fired[device->gpu] = true;
        for (set_t set = sets; set; set = set->next) {
            if (set->device != device || set->burst_count == MAX_BURSTS) continue;
            set->bursts[set->burst_count].code = line->values[0];
            set->bursts[set->burst_count++].left = line->value_count > 1 ? line->values[1] : 1;
        }
    }
}

nvmlReturn_t nvmlEventSetWait_v2(nvmlEventSet_t given, nvmlEventData_t *data, unsigned int timeout) {
    set_t set = POINTER(given);
    ENTER(set->device);
    if (timeout || !set->device) die("not simulated", "a wait with a timeout, or on an empty set");
    fire(set->device);
    if (!set->burst_count) return NVML_ERROR_TIMEOUT;
    *data = (nvmlEventData_t){.eventType = nvmlEventTypeXidCriticalError, .eventData = set->bursts[0].code,
                              .gpuInstanceId = 0xFFFFFFFF, .computeInstanceId = 0xFFFFFFFF};
    POINTER(data->device) = set->device;
    if (!--set->bursts[0].left) memmove(set->bursts, set->bursts + 1, --set->burst_count * sizeof *set->bursts);
    return NVML_SUCCESS;
}
