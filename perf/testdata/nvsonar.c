// The functions that NVSonar calls and gpuwhy does not. The benchmark adds them to the stand-in.
#include "../../testdata/driver/standin.h"

nvmlReturn_t nvmlInitWithFlags(unsigned int flags) {
    (void)flags;
    return nvmlInit_v2();
}

const char *nvmlErrorString(nvmlReturn_t result) { return result == NVML_SUCCESS ? "Success" : "Failure"; }

nvmlReturn_t nvmlSystemGetProcessName(unsigned int pid, char *name, unsigned int length) {
    ENTER(NULL);
    snprintf(name, length, "process-%u", pid);
    return NVML_SUCCESS;
}
