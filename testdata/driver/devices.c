// The system, its GPUs and their MIG instances, and who they are.
#include "standin.h"

#include <pthread.h>

static struct nvmlDevice_st handles[MAX_GPUS][1 + MIG_SLOTS];

static void number_handles(void) {
    for (int gpu = 0; gpu < MAX_GPUS; gpu++)
        for (int slot = WHOLE_GPU; slot < MIG_SLOTS; slot++) handles[gpu][slot + 1] = (struct nvmlDevice_st){gpu, slot};
}

device_t handle_of(int gpu, int slot) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, number_handles);
    if (gpu >= MAX_GPUS) die("too many", "gpus");
    return &handles[gpu][slot + 1];
}

bool partitioned(device_t device) { return value_or(handle_of(device->gpu, WHOLE_GPU), "mig_mode", 0); }

bool exists(device_t device) {
    if (device->gpu >= value_or(NULL, "gpus", 1)) return false;
    if (device->slot == WHOLE_GPU) return true;
    const struct line *instance = find(device, "instance");
    return partitioned(device) && instance && !instance->error;
}

static nvmlReturn_t copy_text(const char *text, char *out, unsigned int size) {
    return snprintf(out, size, "%s", text) < (int)size ? NVML_SUCCESS : NVML_ERROR_INSUFFICIENT_SIZE;
}

static const char *driver_version(void) { return text_or(NULL, "driver", "580.95.05"); }

// 580.95.05 is 580095.
int driver_release(void) {
    int major = 0, minor = 0;
    sscanf(driver_version(), "%d.%d", &major, &minor);
    return major * 1000 + minor;
}

nvmlReturn_t nvmlSystemGetDriverVersion(char *version, unsigned int length) {
    ENTER(NULL);
    return copy_text(driver_version(), version, length);
}

nvmlReturn_t nvmlSystemGetCudaDriverVersion(int *version) {
    ENTER(NULL);
    *version = value_or(NULL, "cuda", 13000);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned int *count) {
    ENTER(NULL);
    *count = value_or(NULL, "gpus", 1);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned int index, nvmlDevice_t *device) {
    ENTER(handle_of(index, WHOLE_GPU));
    POINTER(*device) = handle_of(index, WHOLE_GPU);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t asked, char *name, unsigned int length) {
    ENTER_DEVICE(asked);
    return copy_text(text_or(device, "name", "Stand-in GPU"), name, length);
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t asked, char *uuid, unsigned int length) {
    ENTER_DEVICE(asked);
    char made[NVML_DEVICE_UUID_V2_BUFFER_SIZE];
    if (device->slot == WHOLE_GPU) {
        snprintf(made, sizeof made, "GPU-00000000-0000-0000-0000-%012d", device->gpu);
    } else {
        const double *ids = find(device, "instance")->values;
        snprintf(made, sizeof made, "MIG-00000000-0000-%04d-%04d-%012d", (int)ids[0], (int)ids[1], device->gpu);
    }
    return copy_text(text_or(device, "uuid", made), uuid, length);
}

nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t asked, nvmlPciInfo_t *pci) {
    ENTER_DEVICE(asked);
    *pci = (nvmlPciInfo_t){.domain = (0x10 + device->gpu) >> 8, .bus = (0x10 + device->gpu) & 0xff};
    sscanf(text_or(device, "bus_id", ""), "%x:%x:%x", &pci->domain, &pci->bus, &pci->device);
    snprintf(pci->busId, sizeof pci->busId, NVML_DEVICE_PCI_BUS_ID_FMT, NVML_DEVICE_PCI_BUS_ID_FMT_ARGS(pci));
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t asked, unsigned int *current, unsigned int *pending) {
    ENTER_DEVICE(asked);
    TRY(read_uint(device, "mig_mode", 1, current));
    *pending = *current;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMaxMigDeviceCount(nvmlDevice_t asked, unsigned int *count) {
    ENTER_DEVICE(asked);
    *count = partitioned(device) ? MIG_SLOTS : 0;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMigDeviceHandleByIndex(nvmlDevice_t asked, unsigned int index, nvmlDevice_t *instance) {
    ENTER_DEVICE(asked);
    if (index >= MIG_SLOTS) return NVML_ERROR_INVALID_ARGUMENT;
    if (!exists(handle_of(device->gpu, index))) return NVML_ERROR_NOT_FOUND;
    POINTER(*instance) = handle_of(device->gpu, index);
    return NVML_SUCCESS;
}

static nvmlReturn_t instance_id(device_t device, int which, unsigned int *id) {
    if (device->slot == WHOLE_GPU) return NVML_ERROR_NOT_SUPPORTED;
    *id = find(device, "instance")->values[which];
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetGpuInstanceId(nvmlDevice_t asked, unsigned int *id) {
    ENTER_DEVICE(asked);
    return instance_id(device, 0, id);
}

nvmlReturn_t nvmlDeviceGetComputeInstanceId(nvmlDevice_t asked, unsigned int *id) {
    ENTER_DEVICE(asked);
    return instance_id(device, 1, id);
}
