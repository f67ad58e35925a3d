#include "formats/safetensors.h"

#include <unistd.h>

#include <filesystem>

#include "clearhead/error.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace clearhead;
  static const std::string path =
      temporary_name(std::filesystem::temp_directory_path() / "fuzz.safetensors");
  File::append_to(path).write({reinterpret_cast<const char*>(data), size});
  try {
    for (const auto& entry : open_safetensors(path)) (void)entry.second.read_all();
  } catch (const Error&) {
  }
  unlink(path.c_str());
  return 0;
}
