// Stands before the Vulkan loader at the path LOADER, and loses the device after a dispatch of seven workgroups.

#include <dlfcn.h>
#include <string.h>
#include <vulkan/vulkan.h>

static PFN_vkGetDeviceProcAddr find;
static PFN_vkCmdDispatch dispatch;
static PFN_vkWaitForFences wait_for;
static int is_lost;

static void watch_dispatch(VkCommandBuffer commands, uint32_t x, uint32_t y, uint32_t z) {
    is_lost |= x == 7;
    dispatch(commands, x, y, z);
}

static VkResult wait_in_vain(VkDevice device, uint32_t count, const VkFence *fences, VkBool32 all, uint64_t limit) {
    VkResult result = wait_for(device, count, fences, all, limit);
    return is_lost ? VK_ERROR_DEVICE_LOST : result;
}

static PFN_vkVoidFunction find_on_device(VkDevice device, const char *name) {
    dispatch = (PFN_vkCmdDispatch)find(device, "vkCmdDispatch");
    wait_for = (PFN_vkWaitForFences)find(device, "vkWaitForFences");
    if (!strcmp(name, "vkCmdDispatch")) return (PFN_vkVoidFunction)watch_dispatch;
    if (!strcmp(name, "vkWaitForFences")) return (PFN_vkVoidFunction)wait_in_vain;
    return find(device, name);
}

PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance instance, const char *name) {
    PFN_vkGetInstanceProcAddr real = dlsym(dlopen(LOADER, RTLD_NOW | RTLD_DEEPBIND), "vkGetInstanceProcAddr");
    if (strcmp(name, "vkGetDeviceProcAddr")) return real(instance, name);
    find = (PFN_vkGetDeviceProcAddr)real(instance, name);
    return (PFN_vkVoidFunction)find_on_device;
}
