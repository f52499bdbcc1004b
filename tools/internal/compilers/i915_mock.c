// A stand-in for Intel's i915 kernel driver and for libdrm's list of devices, to be preloaded. Debian ships Mesa's own
// mocks for the other vendors, but not this one. It answers what ANV asks in order to open a device and compile
// pipelines. Buffers are plain memory, and nothing is executed.
//
// PTXVK_INTEL_PCI_ID names the chip, in hexadecimal. ANV takes the rest from its own table of chips.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <i915_drm.h>
#include <xf86drm.h>

#define NODE_PATH "/ptxvk-mock/i915"
#define INTEL_VENDOR_ID 0x8086
#define PAGE_BYTES 4096
#define HEAP_BYTES (8ull << 30)
#define ADDRESS_SPACE_BYTES (1ull << 48)
#define TIMESTAMP_HERTZ 19200000
// The first version whose buffers are mapped by an offset into the device's file.
#define MMAP_OFFSET_VERSION 4

static uint16_t pci_id(void) {
    const char *text = getenv("PTXVK_INTEL_PCI_ID");
    return text ? (uint16_t)strtoul(text, NULL, 16) : 0;
}

// The ids of the Arc A series start so.
static bool is_discrete(void) { return pci_id() >> 8 == 0x56; }

// ---- The device's file: a sparse one in memory, which the driver maps as it would the real one. ----

static int device_file = -1;
static struct stat device_identity;
static pthread_once_t device_once = PTHREAD_ONCE_INIT;

static void create_device_file(void) {
    device_file = memfd_create("i915-mock", MFD_CLOEXEC);
    // A handle is a page's number in 32 bits, so this holds every buffer.
    off_t bytes = (off_t)UINT32_MAX * PAGE_BYTES;
    if (device_file < 0 || ftruncate(device_file, bytes) != 0 || fstat(device_file, &device_identity) != 0) abort();
}

static bool is_device(int file) {
    struct stat identity;
    pthread_once(&device_once, create_device_file);
    return fstat(file, &identity) == 0 && identity.st_dev == device_identity.st_dev &&
           identity.st_ino == device_identity.st_ino;
}

int open64(const char *path, int flags, ...) {
    if (strcmp(path, NODE_PATH) == 0) {
        pthread_once(&device_once, create_device_file);
        return dup(device_file);
    }
    va_list rest;
    va_start(rest, flags);
    bool creates = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE;
    mode_t mode = creates ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    return openat(AT_FDCWD, path, flags, mode);
}

// Reserves pages of the file. The number of the first is the handle, so no table of buffers is needed.
static uint32_t new_handle(uint64_t bytes) {
    static uint32_t next_page = 1;
    return __atomic_fetch_add(&next_page, (uint32_t)(bytes / PAGE_BYTES + 1), __ATOMIC_RELAXED);
}

// ---- libdrm ----

static drmDevicePtr the_device(void) {
    static char *nodes[DRM_NODE_MAX] = {[DRM_NODE_RENDER] = NODE_PATH};
    static drmPciBusInfo bus;
    static drmPciDeviceInfo chip = {.vendor_id = INTEL_VENDOR_ID};
    static drmDevice device = {
        .nodes = nodes,
        .available_nodes = 1 << DRM_NODE_RENDER,
        .bustype = DRM_BUS_PCI,
        .businfo.pci = &bus,
        .deviceinfo.pci = &chip,
    };
    chip.device_id = pci_id();
    return &device;
}

int drmGetDevices2(uint32_t, drmDevicePtr devices[], int room) {
    if (devices && room > 0) devices[0] = the_device();
    return 1;
}

int drmGetDevice2(int, uint32_t, drmDevicePtr *device) {
    *device = the_device();
    return 0;
}

drmVersionPtr drmGetVersion(int) {
    static drmVersion version = {.version_major = 1, .version_minor = 6, .name = "i915", .name_len = sizeof "i915" - 1};
    return &version;
}

// All of the above is static.
void drmFreeDevices(drmDevicePtr[], int) {}
void drmFreeDevice(drmDevicePtr *) {}
void drmFreeVersion(drmVersionPtr) {}

// ---- Queries: each is asked once for its length, and once more for its answer. ----

// An Arc A770 has 32 subslices of 16 execution units, and an Iris Xe has 6. The kernel lists them as one slice.
static void describe_topology(struct drm_i915_query_topology_info *topology) {
    topology->max_slices = 1;
    topology->max_subslices = is_discrete() ? 32 : 6;
    topology->max_eus_per_subslice = 16;
    topology->subslice_offset = 1;
    topology->subslice_stride = (topology->max_subslices + 7) / 8;
    topology->eu_offset = topology->subslice_offset + topology->subslice_stride;
    topology->eu_stride = topology->max_eus_per_subslice / 8;

    topology->data[0] = 1;
    for (int subslice = 0; subslice < topology->max_subslices; subslice++) {
        topology->data[topology->subslice_offset + subslice / 8] |= 1 << subslice % 8;
        memset(&topology->data[topology->eu_offset + subslice * topology->eu_stride], 0xff, topology->eu_stride);
    }
}

static void describe_engines(struct drm_i915_query_engine_info *engines) {
    engines->num_engines = 1;
    engines->engines[0].engine.engine_class = I915_ENGINE_CLASS_RENDER;
}

static void describe_memory(struct drm_i915_query_memory_regions *memory) {
    memory->num_regions = is_discrete() ? 2 : 1;
    for (uint32_t index = 0; index < memory->num_regions; index++) {
        struct drm_i915_memory_region_info *region = &memory->regions[index];
        region->region.memory_class = index == 0 ? I915_MEMORY_CLASS_SYSTEM : I915_MEMORY_CLASS_DEVICE;
        region->probed_size = HEAP_BYTES;
        region->unallocated_size = HEAP_BYTES;
    }
}

static void answer_query(struct drm_i915_query_item *item) {
    union {
        struct drm_i915_query_topology_info topology;
        struct drm_i915_query_engine_info engines;
        struct drm_i915_query_memory_regions memory;
        char room[512];
    } answer;
    memset(&answer, 0, sizeof answer);
    switch (item->query_id) {
    case DRM_I915_QUERY_TOPOLOGY_INFO:
    case DRM_I915_QUERY_GEOMETRY_SUBSLICES:
        describe_topology(&answer.topology);
        break;
    case DRM_I915_QUERY_ENGINE_INFO:
        describe_engines(&answer.engines);
        break;
    case DRM_I915_QUERY_MEMORY_REGIONS:
        describe_memory(&answer.memory);
        break;
    default:
        item->length = -EINVAL;
        return;
    }
    if (item->length >= (int)sizeof answer) memcpy((void *)(uintptr_t)item->data_ptr, &answer, sizeof answer);
    item->length = sizeof answer;
}

static int parameter(int name) {
    switch (name) {
    case I915_PARAM_CHIPSET_ID:
        return pci_id();
    case I915_PARAM_CS_TIMESTAMP_FREQUENCY:
        return TIMESTAMP_HERTZ;
    case I915_PARAM_MMAP_GTT_VERSION:
        return MMAP_OFFSET_VERSION;
    case I915_PARAM_PERF_REVISION:
        return 0;
    default:
        // Most of the others ask whether the kernel has some feature.
        return 1;
    }
}

// A request that returns nothing succeeds, and does nothing.
static void serve(uint32_t request, void *argument) {
    switch (request) {
    case DRM_IOCTL_GET_CAP:
        ((struct drm_get_cap *)argument)->value = 1;
        break;
    case DRM_IOCTL_I915_GETPARAM: {
        struct drm_i915_getparam *asked = argument;
        *asked->value = parameter(asked->param);
        break;
    }
    case DRM_IOCTL_I915_QUERY: {
        struct drm_i915_query *query = argument;
        struct drm_i915_query_item *items = (void *)(uintptr_t)query->items_ptr;
        for (uint32_t index = 0; index < query->num_items; index++) answer_query(&items[index]);
        break;
    }
    case DRM_IOCTL_I915_GEM_GET_APERTURE: {
        struct drm_i915_gem_get_aperture *aperture = argument;
        aperture->aper_size = ADDRESS_SPACE_BYTES;
        aperture->aper_available_size = ADDRESS_SPACE_BYTES;
        break;
    }
    case DRM_IOCTL_I915_GEM_CONTEXT_GETPARAM: {
        struct drm_i915_gem_context_param *asked = argument;
        asked->value = asked->param == I915_CONTEXT_PARAM_GTT_SIZE ? ADDRESS_SPACE_BYTES : 0;
        break;
    }
    case DRM_IOCTL_SYNCOBJ_CREATE:
        ((struct drm_syncobj_create *)argument)->handle = new_handle(0);
        break;
    case DRM_IOCTL_I915_GEM_VM_CREATE:
        ((struct drm_i915_gem_vm_control *)argument)->vm_id = new_handle(0);
        break;
    // Each extended structure starts as the plain one does.
    case DRM_IOCTL_I915_GEM_CONTEXT_CREATE:
    case DRM_IOCTL_I915_GEM_CONTEXT_CREATE_EXT:
        ((struct drm_i915_gem_context_create *)argument)->ctx_id = new_handle(0);
        break;
    case DRM_IOCTL_I915_GEM_CREATE:
    case DRM_IOCTL_I915_GEM_CREATE_EXT: {
        struct drm_i915_gem_create *buffer = argument;
        buffer->handle = new_handle(buffer->size);
        break;
    }
    case DRM_IOCTL_I915_GEM_USERPTR:
        ((struct drm_i915_gem_userptr *)argument)->handle = new_handle(0);
        break;
    case DRM_IOCTL_I915_GEM_MMAP_OFFSET: {
        struct drm_i915_gem_mmap_offset *mapping = argument;
        mapping->offset = (uint64_t)mapping->handle * PAGE_BYTES;
        break;
    }
    }
}

int ioctl(int file, unsigned long request, ...) {
    va_list rest;
    va_start(rest, request);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    if (!is_device(file)) {
        int (*real)(int, unsigned long, ...) = dlsym(RTLD_NEXT, "ioctl");
        return real(file, request, argument);
    }
    // Callers that hold the request in an int extend its sign.
    serve((uint32_t)request, argument);
    return 0;
}
