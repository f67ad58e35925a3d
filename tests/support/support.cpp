#include "support/support.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <random>

#include "base/system.h"
#include "checkpoint/hugging_face.h"
#include "families/loader.h"
#include "formats/file.h"

namespace clearhead::test {
namespace {

std::string scratch_folder() {
  return ::testing::TempDir() + "clearhead-test-" + std::to_string(getpid());
}

}  // namespace

std::string fixture(const std::string& name) { return TESTS_FOLDER "/fixtures/" + name; }

std::vector<std::string> fixture_names() {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(fixture(""))) {
    if (exists(entry.path() / "expected.safetensors")) names.push_back(entry.path().filename());
  }
  std::ranges::sort(names);
  return names;
}

Transformer load_fixture(const std::string& name, std::shared_ptr<const Backend> backend) {
  Repository repository(fixture(name), {});
  Blueprint blueprint = read_blueprint(Json::load(repository.require("config.json")));
  TensorIndex tensors = open_weights(repository);
  reconcile(blueprint, tensors, name);
  return load_transformer(blueprint, tensors, name, std::move(backend));
}

std::vector<int> random_ids(size_t count, unsigned seed) {
  std::mt19937 random(seed);
  std::vector<int> ids(count);
  for (int& id : ids) id = 5 + static_cast<int>(random() % 90);
  return ids;
}

std::vector<float> values(const Array& array) {
  return {array.data(), array.data() + array.size()};
}

std::string scratch_file(const std::string& name, std::string_view bytes) {
  std::string path = scratch_folder() + "/" + name;
  make_parent_folders(path);
  write_file(path, bytes);
  return path;
}

::testing::AssertionResult fails_with(const std::function<void()>& action, std::string_view words) {
  try {
    action();
  } catch (const Error& error) {
    if (std::string_view(error.what()).find(words) != std::string_view::npos) {
      return ::testing::AssertionSuccess();
    }
    return ::testing::AssertionFailure() << "the message is: " << error.what();
  }
  return ::testing::AssertionFailure() << "nothing was thrown";
}

}  // namespace clearhead::test

int main(int argc, char** argv) {
  setenv("RC_PARAMS", "seed=1 max_success=200", 0);
  ::testing::InitGoogleTest(&argc, argv);
  const int status = RUN_ALL_TESTS();
  std::filesystem::remove_all(clearhead::test::scratch_folder());
  const bool skipped = ::testing::UnitTest::GetInstance()->skipped_test_count() > 0;
  return skipped && clearhead::environment("CI") ? 1 : status;
}
