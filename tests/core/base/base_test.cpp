#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <filesystem>
#include <thread>

#include "base/memory.h"
#include "base/string_util.h"
#include "base/system.h"
#include "base/thread_pool.h"
#include "base/utf8.h"
#include "formats/file.h"
#include "support/support.h"

namespace clearhead::test {
namespace {

int sum_of_tasks(ThreadPool& pool, int count) {
  std::atomic<int> sum = 0;
  pool.run(count, [&](int task) { sum += task + 1; });
  return sum;
}

TEST(ThreadPool, RunsEachTaskOnceForSeveralCallers) {
  ThreadPool pool(3);
  const auto call = [&] {
    for (int count = 0; count < 300; ++count) {
      ASSERT_EQ(sum_of_tasks(pool, count), count * (count + 1) / 2);
    }
  };
  std::thread other(call);
  call();
  other.join();
}

TEST(ThreadPool, RethrowsAndGoesOn) {
  ThreadPool pool(2);
  const auto throw_once = [](int task) {
    if (task == 5) throw Error(ErrorKind::io, "task five");
  };
  EXPECT_TRUE(fails_with([&] { pool.run(10, throw_once); }, "task five"));
  EXPECT_EQ(sum_of_tasks(pool, 4), 10);
}

TEST(ThreadPool, SurvivesFork) {
  ThreadPool pool(3);
  ASSERT_EQ(sum_of_tasks(pool, 100), 5050);
  std::this_thread::sleep_for(std::chrono::milliseconds(50));  // Lets the helpers park.
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    _exit(sum_of_tasks(pool, 100) == 5050 ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST(Arena, ReusesWhatIsRewound) {
  Arena arena;
  const Arena::Mark start = arena.mark();
  const std::byte* small = arena.bytes(10);
  const std::byte* large = arena.bytes(100'000'000);
  arena.rewind(start);
  EXPECT_EQ(arena.bytes(10), small);
  EXPECT_EQ(arena.bytes(100'000'000), large);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(arena.bytes(3)) % 64, 0);
}

TEST(Memory, AbsurdRequestsAreRefused) {
  EXPECT_TRUE(fails_with([] { require_memory(1e18, "this", "ask for less"); }, "ask for less"));
  EXPECT_TRUE(fails_with([] { Array({size_t{1} << 40U, size_t{1} << 40U}); }, "too large"));
  EXPECT_TRUE(fails_with([] { (void)Array({2, 3}).at({2, 0}); }, "outside"));
}

TEST(Utf8, EveryCharacterRoundTrips) {
  for (char32_t code = 0; code <= 0x10FFFF; code += code < 0x11000 ? 1 : 97) {
    std::string text;
    append_utf8(text, code);
    const bool surrogate = code >= 0xD800 && code <= 0xDFFF;
    const Utf8Char c = decode_utf8(text, 0);
    ASSERT_EQ(c.valid, !surrogate);
    ASSERT_TRUE(surrogate || (c.code == code && c.size == text.size()));
  }
}

TEST(Utf8, BadBytesAreFound) {
  EXPECT_TRUE(fails_with([] { require_utf8("ab\xE6\xAD", "it"); }, "byte 2 starts \\xE6\\xAD"));
  EXPECT_EQ(valid_utf8_prefix("\xC0\xAF"), 0);          // Overlong.
  EXPECT_EQ(valid_utf8_prefix("\xF4\x90\x80\x80"), 0);  // Past U+10FFFF.
  EXPECT_EQ(replace_invalid_utf8("a\xF0\x9Fz\x80"), "a\uFFFDz\uFFFD");
  EXPECT_EQ(unfinished_utf8_suffix("a\xF0\x9F"), 2);
  EXPECT_EQ(unfinished_utf8_suffix("aé"), 0);
  EXPECT_EQ(unfinished_utf8_suffix("a\x9F"), 0);
}

TEST(Strings, Globs) {
  EXPECT_TRUE(matches_glob("blocks.*.hook_z", "blocks.10.hook_z"));
  EXPECT_TRUE(matches_glob("*a*b*", "xaxbx"));
  EXPECT_FALSE(matches_glob("ab*ba", "aba"));
  EXPECT_FALSE(matches_glob("blocks.1", "blocks.10"));
}

TEST(AtomicFile, LeavesNothingUnlessCommitted) {
  const std::string path = scratch_file("atomic/file", "old");
  AtomicFile(path).write("new");
  EXPECT_EQ(read_file(path, 10), "old");
  const std::filesystem::directory_iterator files(std::filesystem::path(path).parent_path());
  EXPECT_EQ(std::distance(begin(files), end(files)), 1);
}

TEST(Array, ARecycledBlockComesBackAsZeros) {
  const float* first = nullptr;
  {
    Array used({300'001});
    std::fill_n(used.data(), used.size(), 1.0F);
    first = used.data();
  }
  const Array again({300'001});
  EXPECT_EQ(again.data(), first);
  EXPECT_TRUE(same_bits(values(again), std::vector<float>(300'001)));
}

}  // namespace
}  // namespace clearhead::test
