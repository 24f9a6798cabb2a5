/* The calls with which TensorFlow and Weft count GPUs. They report one, which cannot compute. */
#include <stdio.h>
#include <stdlib.h>

enum { NO_DEVICE = 100, MAJOR_CAPABILITY = 75, MINOR_CAPABILITY = 76 };

static int setting(const char *name, int otherwise) {
  return getenv(name) ? atoi(getenv(name)) : otherwise;
}

int cuInit(unsigned flags) {
  const char *visible = getenv("CUDA_VISIBLE_DEVICES");
  return setting("STAND_IN_STATUS", visible && *visible != '0' ? NO_DEVICE : 0);
}

int cuGetErrorName(int status, const char **name) {
  *name = status == NO_DEVICE ? "CUDA_ERROR_NO_DEVICE" : "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH";
  return 0;
}

int cuDeviceGetAttribute(int *value, int attribute, int device) {
  *value = attribute == MAJOR_CAPABILITY ? 8 : attribute == MINOR_CAPABILITY ? 0 : 32;
  return 0;
}

int cuDriverGetVersion(int *version) { *version = setting("STAND_IN_CUDA", 12040); return 0; }
int cuDeviceGetCount(int *count) { *count = 1; return 0; }
int cuDeviceGet(int *device, int ordinal) { *device = ordinal; return 0; }
int cuDeviceGetName(char *name, int size, int device) { snprintf(name, size, "Stand-in"); return 0; }
int cuDeviceGetPCIBusId(char *id, int size, int device) { snprintf(id, size, "0000:00:04.0"); return 0; }
int cuDeviceTotalMem_v2(size_t *bytes, int device) { *bytes = 16ul << 30; return 0; }
int nvmlInit_v2(void) { return 0; }
int nvmlShutdown(void) { return 0; }
const char *nvmlErrorString(int status) { return "not supported"; }
