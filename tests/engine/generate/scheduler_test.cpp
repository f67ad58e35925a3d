#include "generate/scheduler.h"

#include <array>
#include <deque>
#include <future>

#include "generate/decode_task.h"
#include "generate/encode_task.h"
#include "generate/generator.h"
#include "support/support.h"

namespace clearhead::test {
namespace {

class Scheduling : public ::testing::Test {
 protected:
  struct Writer {
    Writer(const Transformer& model, std::vector<int> given, int tokens)
        : ids(std::move(given)),
          job{ids, {.max_tokens = tokens, .sampling = {.temperature = 1, .seed = ids.size()}}},
          task(model, job, {}, {}) {}

    std::vector<int> ids;
    GenerationJob job;
    DecodeTask task;
  };

  Writer& writer(std::vector<int> ids, int tokens) {
    return writers_.emplace_back(model_, std::move(ids), tokens);
  }

  void expect_as_alone(const Writer& done) {
    KvCache cache = model_.make_cache();
    const Generation alone = generate_tokens(model_, done.job, cache);
    EXPECT_EQ(done.task.result().ids, alone.ids);
    EXPECT_TRUE(same_bits(done.task.result().logprobs, alone.logprobs));
  }

  static void await(Scheduler::Ticket& ticket) {
    while (!ticket.done()) ticket.collect(std::chrono::seconds(1));
  }

  Model handle_ = load(fixture("llama"), {.threads = 2});
  const Transformer& model_ = loaded(handle_).transformer;
  std::deque<Writer> writers_;
};

TEST_F(Scheduling, ALongPromptHoldsUpNeitherAWriterNorAShortPrompt) {
  RunningBatch batch(model_, 1 << 30);
  Writer& early = writer(random_ids(3, 1), 100);
  Writer& lengthy = writer(random_ids(640, 2), 1);
  Writer& late = writer(random_ids(20, 3), 100);
  batch.add(early.task);
  EXPECT_EQ(batch.step(), 3);
  batch.add(lengthy.task);
  EXPECT_EQ(batch.step(), 1 + 64);
  batch.add(late.task);
  EXPECT_EQ(batch.step(), 1 + 64);
  EXPECT_EQ(early.task.result().ids.size(), 3);
  EXPECT_EQ(late.task.result().ids.size(), 1);
  EXPECT_TRUE(lengthy.task.result().ids.empty());
}

TEST_F(Scheduling, ShortPromptsNeverStarveALongOne) {
  RunningBatch batch(model_, 1 << 30);
  Writer& lengthy = writer(random_ids(600, 0), 1);
  batch.add(lengthy.task);
  for (unsigned step = 0; step < 600 / 16 + 1 && lengthy.task.result().ids.empty(); ++step) {
    for (unsigned i = 1; i <= 3; ++i) batch.add(writer(random_ids(30, 3 * step + i), 50).task);
    batch.step();
  }
  expect_as_alone(lengthy);
}

TEST_F(Scheduling, AProbeThatThrowsFailsOnlyItsOwnTask) {
  struct Thrower : Probe {
    using Probe::Probe;
    void visit(const Operations& /*operations*/, const Slice& /*slice*/) override {
      throw std::runtime_error("the probe failed");
    }
  };
  for (const Site site : {Site::z, Site::pattern, Site::result}) {
    Thrower thrower({0, Module::attn, site});
    const std::array<Probe*, 1> probes = {&thrower};
    const std::vector<int> ids = random_ids(5, 1);
    DecodeTask failing(model_, {.prompt = ids, .settings = {.max_tokens = 3}, .probes = probes}, {},
                       {});
    Writer& other = writer(random_ids(7, 2), 1);
    RunningBatch batch(model_, 1 << 30);
    const RunningBatch::Slot& failed = batch.add(failing);
    const RunningBatch::Slot& unharmed = batch.add(other.task);
    batch.step();
    EXPECT_TRUE(failed.error && !unharmed.error);
    expect_as_alone(other);
  }
}

TEST_F(Scheduling, APromptWaitsToCopyOnlyFromOneThatIsNotFarLonger) {
  RunningBatch batch(model_, 1 << 30);
  const std::vector<int> ids = random_ids(600, 0);
  batch.add(writer(ids, 1).task);
  EXPECT_TRUE(batch.should_wait(writer({ids.begin(), ids.begin() + 400}, 1).task));
  EXPECT_FALSE(batch.should_wait(writer({ids.begin(), ids.begin() + 30}, 1).task));
}

TEST_F(Scheduling, TheStoreForgetsWhatWasUsedLongestAgo) {
  PrefixStore store;
  const auto keep = [&](const std::vector<int>& tokens) {
    KvCache cache = model_.make_cache();
    cache.reserve(8);
    cache.set_length(static_cast<int>(tokens.size()));
    store.keep(tokens, std::move(cache));
  };
  const auto found = [&](const std::vector<int>& tokens) { return store.find(tokens).length; };
  const size_t each = model_.make_cache().bytes_for(8);
  keep({1, 2});
  keep({1, 2, 3, 4});
  keep({1, 2, 3});
  EXPECT_EQ(store.bytes(), each);
  keep({1, 5, 6});
  keep({7});
  EXPECT_EQ(found({1, 2, 3, 9}), 3);
  store.shrink_to(2 * each);
  EXPECT_EQ(found({1, 5, 6}), 1);
  EXPECT_EQ(found({7, 7}), 1);
  EXPECT_EQ(found({8}), 0);
}

TEST_F(Scheduling, ATaskThatCouldNeverFitIsRefused) {
  Scheduler scheduler({.batch = 4, .cache_bytes = model_.make_cache().bytes_for(100)});
  const LoadedModel& served = scheduler.add(loaded(handle_));
  const auto run = [&](Writer& chosen) {
    Scheduler::Ticket ticket(scheduler, served, {&chosen.task}, false);
    await(ticket);
    expect_as_alone(chosen);
  };
  run(writer(random_ids(50, 0), 51));
  EXPECT_TRUE(fails_with([&] { run(writer(random_ids(50, 0), 600)); }, "but the cache has"));
}

TEST_F(Scheduling, APassThatCannotBeCutPausesBetweenLayersForOtherTasks) {
  /// Makes the first layer outlast a turn, and sees what happened before the second.
  struct Watcher : Probe {
    Watcher(int layer, std::function<void()> action)
        : Probe({layer, Module::attn, Site::z}), action(std::move(action)) {}
    void visit(const Operations& /*operations*/, const Slice& /*slice*/) override {
      if (action) std::exchange(action, {})();
    }
    std::function<void()> action;
  };
  const Model encoder = load(fixture("embedder"));
  Scheduler scheduler({.batch = 4, .cache_bytes = 1 << 30});
  const LoadedModel& reader = scheduler.add(loaded(encoder));
  const LoadedModel& other = scheduler.add(loaded(handle_));
  Writer& small = writer(random_ids(5, 0), 1);
  std::optional<Scheduler::Ticket> late;
  size_t written_meanwhile = 0;
  Watcher first(0, [&] {
    late.emplace(scheduler, other, std::vector<Task*>{&small.task}, false);
    std::this_thread::sleep_for(std::chrono::milliseconds(500));
  });
  Watcher second(1, [&] { written_meanwhile = small.task.result().ids.size(); });
  const std::array<Probe*, 2> probes = {&first, &second};
  const std::vector<int> ids(9, 5);
  EncodeTask task(reader, {.ids = ids, .probes = probes}, [](Context&, Tensor) {});
  Scheduler::Ticket ticket(scheduler, reader, {&task}, false);
  await(ticket);
  EXPECT_EQ(written_meanwhile, 1);
}

TEST_F(Scheduling, ThreadsGetWhatTheyWouldAloneWhileOthersGiveUp) {
  constexpr unsigned kThreads = 6;
  constexpr unsigned kRounds = 6;
  const size_t cache_bytes = model_.make_cache().bytes_for(700);
  Scheduler scheduler({.batch = 4, .cache_bytes = cache_bytes});
  // As two models, which share the cache.
  const std::array served = {&scheduler.add(loaded(handle_)), &scheduler.add(loaded(handle_))};
  for (unsigned i = 0; i < kThreads * kRounds; ++i) {
    std::vector<int> ids = random_ids(1 + i * 37 % 200, i % 4);  // Many start alike.
    ids.back() = static_cast<int>(i);
    writer(ids, 1 + static_cast<int>(i * 7 % 30));
  }
  const auto gives_up = [](size_t i) { return i % 5 == 0; };
  std::vector<std::future<void>> clients;
  for (unsigned thread = 0; thread < kThreads; ++thread) {
    clients.push_back(std::async(std::launch::async, [&, thread] {
      for (size_t i = thread; i < writers_.size(); i += kThreads) {
        Scheduler::Ticket ticket(scheduler, *served[i % 3 / 2], {&writers_[i].task}, i % 2 == 0);
        gives_up(i) ? (void)ticket.collect(std::chrono::milliseconds(1)) : await(ticket);
        EXPECT_LE(scheduler.statistics().cache_bytes, cache_bytes);
      }
    }));
  }
  for (std::future<void>& client : clients) client.get();
  for (size_t i = 0; i < writers_.size(); ++i) {
    if (!gives_up(i)) expect_as_alone(writers_[i]);
  }
  EXPECT_GT(scheduler.statistics().tokens_reused, 0);
  EXPECT_EQ(scheduler.statistics().running, 0);
}

}  // namespace
}  // namespace clearhead::test
