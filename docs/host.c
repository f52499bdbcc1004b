// Launches a translated saxpy(n, a, x, y) with plain Vulkan, as module-format.md describes.
//
//   ptxvk translate vk-runtime/examples/saxpy.ptx -o target
//   cc docs/host.c -o target/host -lvulkan -lcjson && target/host target/saxpy.spv target/saxpy.json
//
// It refuses a module that needs more than it sets up, and leaves freeing to the end of the process.
#include <cjson/cJSON.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <vulkan/vulkan.h>

#define REQUIRE(holds) ((holds) ? 0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #holds), exit(1), 0))
#define VK(call) REQUIRE((call) == VK_SUCCESS)
#define INFO(type, name, ...) (&(type){.sType = VK_STRUCTURE_TYPE_##name, __VA_ARGS__})
#define GET cJSON_GetObjectItemCaseSensitive

enum { COUNT = 1000, THREADS = 64, BLOCKS = (COUNT + THREADS - 1) / THREADS };

struct Memory {
  uint32_t fault[256];
  float x[COUNT], y[COUNT];
};

static VkPhysicalDevice physical;
static VkDevice device;

static void *read_file(const char *path, size_t *size) {
  FILE *file = fopen(path, "rb");
  REQUIRE(file && !fseek(file, 0, SEEK_END));
  void *bytes = malloc(*size = ftell(file));
  rewind(file);
  REQUIRE(bytes && fread(bytes, 1, *size, file) == *size);
  return bytes;
}

static uint32_t number(const cJSON *object, const char *key) {
  REQUIRE(cJSON_IsNumber(GET(object, key)));
  return GET(object, key)->valueint;
}

// Returns the queue's family.
static uint32_t open_device(void) {
  VkInstance instance;
  VkApplicationInfo *application = INFO(VkApplicationInfo, APPLICATION_INFO, .apiVersion = VK_API_VERSION_1_2);
  VK(vkCreateInstance(INFO(VkInstanceCreateInfo, INSTANCE_CREATE_INFO, .pApplicationInfo = application), 0, &instance));
  uint32_t count = 1, family = 0;
  REQUIRE(vkEnumeratePhysicalDevices(instance, &count, &physical) >= VK_SUCCESS && count);
  VkQueueFamilyProperties families[16];
  count = 16;
  vkGetPhysicalDeviceQueueFamilyProperties(physical, &count, families);
  while (!(families[family].queueFlags & VK_QUEUE_COMPUTE_BIT)) REQUIRE(++family < count);
  VkDeviceCreateInfo *description = INFO(
      VkDeviceCreateInfo, DEVICE_CREATE_INFO, .pEnabledFeatures = &(VkPhysicalDeviceFeatures){.shaderInt64 = 1},
      .pNext = INFO(VkPhysicalDeviceVulkan12Features, PHYSICAL_DEVICE_VULKAN_1_2_FEATURES, .bufferDeviceAddress = 1,
                    .vulkanMemoryModel = 1),
      .queueCreateInfoCount = 1,
      .pQueueCreateInfos = INFO(VkDeviceQueueCreateInfo, DEVICE_QUEUE_CREATE_INFO, .queueFamilyIndex = family,
                                .queueCount = 1, .pQueuePriorities = &(float){1}));
  VK(vkCreateDevice(physical, description, 0, &device));
  return family;
}

static struct Memory *allocate(VkDeviceAddress *address) {
  VkBuffer buffer;
  VkBufferCreateInfo *description = INFO(VkBufferCreateInfo, BUFFER_CREATE_INFO, .size = sizeof(struct Memory),
                                         .usage = VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT);
  VK(vkCreateBuffer(device, description, 0, &buffer));
  VkMemoryRequirements needs;
  VkPhysicalDeviceMemoryProperties offered;
  vkGetBufferMemoryRequirements(device, buffer, &needs);
  vkGetPhysicalDeviceMemoryProperties(physical, &offered);
  uint32_t type = 0, wanted = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  while (!(needs.memoryTypeBits >> type & 1) || (offered.memoryTypes[type].propertyFlags & wanted) != wanted)
    REQUIRE(++type < offered.memoryTypeCount);
  VkMemoryAllocateInfo *request = INFO(
      VkMemoryAllocateInfo, MEMORY_ALLOCATE_INFO, .allocationSize = needs.size, .memoryTypeIndex = type,
      .pNext = INFO(VkMemoryAllocateFlagsInfo, MEMORY_ALLOCATE_FLAGS_INFO, .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT));
  VkDeviceMemory memory;
  void *mapped;
  VK(vkAllocateMemory(device, request, 0, &memory));
  VK(vkBindBufferMemory(device, buffer, memory, 0));
  VK(vkMapMemory(device, memory, 0, VK_WHOLE_SIZE, 0, &mapped));
  *address = vkGetBufferDeviceAddress(device, INFO(VkBufferDeviceAddressInfo, BUFFER_DEVICE_ADDRESS_INFO, .buffer = buffer));
  return memset(mapped, 0, sizeof(struct Memory));
}

static VkPipeline create_pipeline(const char *path, const char *entry_point, VkPipelineLayout layout) {
  VkShaderModuleCreateInfo *code = INFO(VkShaderModuleCreateInfo, SHADER_MODULE_CREATE_INFO);
  code->pCode = read_file(path, &code->codeSize);
  uint32_t constants[5] = {THREADS, THREADS, 1, 1, 0};
  VkSpecializationMapEntry entries[5];
  for (uint32_t id = 0; id < 5; id++) entries[id] = (VkSpecializationMapEntry){id, 4 * id, 4};
  VkComputePipelineCreateInfo *description = INFO(VkComputePipelineCreateInfo, COMPUTE_PIPELINE_CREATE_INFO, .layout = layout);
  description->stage = *INFO(VkPipelineShaderStageCreateInfo, PIPELINE_SHADER_STAGE_CREATE_INFO,
                             .stage = VK_SHADER_STAGE_COMPUTE_BIT, .pName = entry_point,
                             .pSpecializationInfo = &(VkSpecializationInfo){5, entries, sizeof constants, constants});
  VkPipeline pipeline;
  VK(vkCreateShaderModule(device, code, 0, &description->stage.module));
  VK(vkCreateComputePipelines(device, 0, 1, description, 0, &pipeline));
  return pipeline;
}

// The bytes start as zeros, which is right for `zero` and for where the dispatch starts.
static void fill_push_constants(char *bytes, const cJSON *json, VkDeviceAddress address) {
  const void *arguments[] = {&(uint32_t){COUNT}, &(float){2}, &(uint64_t){address + offsetof(struct Memory, x)},
                             &(uint64_t){address + offsetof(struct Memory, y)}};
  const cJSON *item, *pushed = GET(json, "push_constants");
  REQUIRE(cJSON_IsTrue(GET(pushed, "hold_parameters")) && cJSON_GetArraySize(GET(json, "parameters")) == 4);
  int index = 0;
  cJSON_ArrayForEach(item, GET(json, "parameters")) memcpy(bytes + number(item, "offset"), arguments[index++], number(item, "size"));
  cJSON_ArrayForEach(item, GET(pushed, "values")) {
    const char *name = cJSON_GetStringValue(GET(item, "value"));
    char *at = bytes + number(item, "offset");
    if (!strcmp(name, "fault_address")) memcpy(at, &address, 8);
    else if (!strncmp(name, "grid_", 5)) memcpy(at, &(uint32_t){name[5] == 'x' ? BLOCKS : 1}, 4);
    else REQUIRE(!strcmp(name, "zero") || !strncmp(name, "first_block_", 12));
  }
}

int main(int count, char **words) {
  REQUIRE(count == 3);
  size_t size;
  const char *text = read_file(words[2], &size);
  const cJSON *json = cJSON_ParseWithLength(text, size), *item;
  REQUIRE(number(json, "format") == 1 && number(json, "address_bits") == 64);
  REQUIRE(cJSON_IsNull(GET(json, "block")) && cJSON_IsNull(GET(json, "subgroups")));
  cJSON_ArrayForEach(item, GET(json, "requires")) REQUIRE(!strcmp(item->valuestring, "arithmetic32"));

  uint32_t family = open_device();
  VkDeviceAddress address;
  struct Memory *memory = allocate(&address);
  for (int i = 0; i < COUNT; i++) memory->x[i] = i, memory->y[i] = 0.5f;
  char pushed[128] = {0};
  VkPushConstantRange range = {VK_SHADER_STAGE_COMPUTE_BIT, 0, number(GET(json, "push_constants"), "bytes")};
  REQUIRE(range.size <= sizeof pushed);
  fill_push_constants(pushed, json, address);

  VkPipelineLayout layout;
  VkCommandPool pool;
  VkCommandBuffer commands;
  VkQueue queue;
  VK(vkCreatePipelineLayout(device, INFO(VkPipelineLayoutCreateInfo, PIPELINE_LAYOUT_CREATE_INFO,
                                         .pushConstantRangeCount = 1, .pPushConstantRanges = &range), 0, &layout));
  VK(vkCreateCommandPool(device, INFO(VkCommandPoolCreateInfo, COMMAND_POOL_CREATE_INFO, .queueFamilyIndex = family), 0, &pool));
  VK(vkAllocateCommandBuffers(device, INFO(VkCommandBufferAllocateInfo, COMMAND_BUFFER_ALLOCATE_INFO,
                                           .commandPool = pool, .commandBufferCount = 1), &commands));
  VK(vkBeginCommandBuffer(commands, INFO(VkCommandBufferBeginInfo, COMMAND_BUFFER_BEGIN_INFO)));
  VkPipeline pipeline = create_pipeline(words[1], cJSON_GetStringValue(GET(json, "entry_point")), layout);
  vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
  vkCmdPushConstants(commands, layout, range.stageFlags, 0, range.size, pushed);
  vkCmdDispatch(commands, BLOCKS, 1, 1);
  VkMemoryBarrier *to_host = INFO(VkMemoryBarrier, MEMORY_BARRIER, .srcAccessMask = VK_ACCESS_SHADER_WRITE_BIT,
                                  .dstAccessMask = VK_ACCESS_HOST_READ_BIT);
  vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_PIPELINE_STAGE_HOST_BIT, 0, 1, to_host, 0, 0, 0, 0);
  VK(vkEndCommandBuffer(commands));
  vkGetDeviceQueue(device, family, 0, &queue);
  VK(vkQueueSubmit(queue, 1, INFO(VkSubmitInfo, SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &commands), 0));
  VK(vkQueueWaitIdle(queue));

  REQUIRE(!memory->fault[0] && !memory->fault[1]);
  for (int i = 0; i < COUNT; i++) REQUIRE(memory->y[i] == 2 * i + 0.5f);
  puts("ok");
}
