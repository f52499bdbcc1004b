// Launches one thread of the kernel `main` in main.ptx, and waits for it. Exits with 1 if a call fails.
#include <dlfcn.h>
#include <stddef.h>

typedef int Call();

#define FAILS(name, ...) ((Call *)dlsym(library, #name))(__VA_ARGS__)

int main(void) {
  void *library = dlopen("libcuda.so.1", RTLD_NOW), *context, *module, *kernel;
  return !library || FAILS(cuInit, 0) || FAILS(cuCtxCreate_v2, &context, 0, 0) ||
         FAILS(cuModuleLoad, &module, "main.ptx") || FAILS(cuModuleGetFunction, &kernel, module, "main") ||
         FAILS(cuLaunchKernel, kernel, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL) || FAILS(cuCtxSynchronize);
}
