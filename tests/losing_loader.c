// Stands before the Vulkan loader at the path LOADER, and loses the device. After a dispatch of seven workgroups, one
// wait says so. After one of nine, dispatches and fills do nothing, and every wait succeeds.

#include <dlfcn.h>
#include <string.h>
#include <vulkan/vulkan.h>

static PFN_vkGetDeviceProcAddr find;
static PFN_vkCmdDispatch dispatch;
static PFN_vkCmdFillBuffer fill;
static PFN_vkWaitForFences wait_for;
static int is_lost, is_silent;

static void watch_dispatch(VkCommandBuffer commands, uint32_t x, uint32_t y, uint32_t z) {
    is_lost |= x == 7;
    is_silent |= x == 9;
    if (!is_silent) dispatch(commands, x, y, z);
}

static void watch_fill(VkCommandBuffer commands, VkBuffer buffer, VkDeviceSize at, VkDeviceSize size, uint32_t word) {
    if (!is_silent) fill(commands, buffer, at, size, word);
}

static VkResult wait_in_vain(VkDevice device, uint32_t count, const VkFence *fences, VkBool32 all, uint64_t limit) {
    VkResult result = wait_for(device, count, fences, all, limit);
    if (is_lost) result = VK_ERROR_DEVICE_LOST;
    is_lost = 0;
    return result;
}

static PFN_vkVoidFunction find_on_device(VkDevice device, const char *name) {
    dispatch = (PFN_vkCmdDispatch)find(device, "vkCmdDispatch");
    fill = (PFN_vkCmdFillBuffer)find(device, "vkCmdFillBuffer");
    wait_for = (PFN_vkWaitForFences)find(device, "vkWaitForFences");
    if (!strcmp(name, "vkCmdDispatch")) return (PFN_vkVoidFunction)watch_dispatch;
    if (!strcmp(name, "vkCmdFillBuffer")) return (PFN_vkVoidFunction)watch_fill;
    if (!strcmp(name, "vkWaitForFences")) return (PFN_vkVoidFunction)wait_in_vain;
    return find(device, name);
}

PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance instance, const char *name) {
    PFN_vkGetInstanceProcAddr real = dlsym(dlopen(LOADER, RTLD_NOW | RTLD_DEEPBIND), "vkGetInstanceProcAddr");
    if (strcmp(name, "vkGetDeviceProcAddr")) return real(instance, name);
    find = (PFN_vkGetDeviceProcAddr)real(instance, name);
    return (PFN_vkVoidFunction)find_on_device;
}
