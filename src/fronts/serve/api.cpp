#include "serve/api.h"

#include <algorithm>
#include <deque>
#include <random>

#include "base/error.h"
#include "base/string_util.h"
#include "serve/call.h"
#include "serve/fault.h"
#include "serve/fields.h"

namespace clearhead::serve {

/// What all requests share.
struct Server {
  explicit Server(const Settings& chosen)
      : settings(chosen),
        scheduler({.batch = static_cast<size_t>(chosen.batch),
                   .cache_bytes = size_t{1'000'000} * chosen.cache_mb}) {}

  const Settings settings;
  const int64_t started = unix_time();
  Scheduler scheduler;
  Load load;
  Metrics metrics;
  std::deque<Engine> engines;
  std::array<std::mutex, 3> large_bodies;
};

namespace {

Deferred<ChatDialect> try_chat_dialect(const LoadedModel& model) {
  try {
    return ChatDialect(model);
  } catch (const Error& error) {
    return error;
  }
}

Engine& find_engine(Server& server, std::string_view name) {
  std::vector<std::string> names;
  for (Engine& engine : server.engines) {
    if (engine.name == name) return engine;
    names.push_back(quote(engine.name));
  }
  throw Fault(
      404,
      fmt::format("this server has only the model{} {}, not {}; use such a name, or start the "
                  "server with another --name",
                  names.size() > 1 ? "s" : "", join(names, ", "), quote(name)),
      "model", "model_not_found");
}

/// How well a model suits a route, for requests that name none.
int fitness(const Engine& engine, Route route) {
  const HeadSpec& head = engine.model.spec().head;
  if (route == Route::completions) return head.kind == HeadKind::next_token ? 1 : 0;
  if (route == Route::chat || route == Route::responses)
    return engine.chat.get() != nullptr ? 1 : 0;
  if (route == Route::embeddings) {
    const Embedder* embedder = engine.model.embedder.get();
    return embedder != nullptr && embedder->recipe().max_tokens && head.labels.empty() ? 1 : 0;
  }
  if (head.kind != HeadKind::labels) return 0;
  return (head.labels.size() == 1) == (route != Route::classify) ? 2 : 1;
}

/// A sentence embedder or a cross-encoder may read less than its context holds.
int longest_input(const Engine& engine) {
  const int limit =
      std::min(engine.input_limit, engine.model.classifier_limit.value_or(Json::kIntMax));
  if (fitness(engine, Route::embeddings) == 0) return limit;
  return std::min(limit, engine.model.embedder.require().recipe().max_tokens.value_or(limit));
}

/// A body's tree and its tokens are far larger than itself, so large ones are read one at a time.
/// Each waits only for those of a like size.
std::unique_lock<std::mutex> wait_to_read(Server& server, size_t bytes) {
  if (bytes <= 1 << 16) return {};
  return std::unique_lock(server.large_bodies.at(bytes <= 1 << 18 ? 0 : bytes <= 1 << 20 ? 1 : 2));
}

/// One request, from its arrival until its answer has been written.
class Exchange {
 public:
  Exchange(Server& server, Route route, std::string_view text, std::function<void()> heartbeat)
      : heartbeat_(std::move(heartbeat)), allowance_(server.load, server.settings) {
    const std::unique_lock turn = wait_to_read(server, text.size());
    heartbeat_();
    blame("", [&] { read(server, route, Json::parse_in_order(text, std::string(kBodyName))); });
  }

  [[nodiscard]] bool is_stream() const { return call_->is_stream(); }

  void await(const Output& output) {
    while (ticket_ && !ticket_->done()) {
      heartbeat_();
      for (Report& report : collect(*ticket_)) call_->take(std::move(report), output);
    }
    ticket_.reset();
  }

  void write(const Output& output) {
    try {
      await(output);
      call_->finish(output);
    } catch (const Fault& fault) {
      // Only a stream can still fail, and its status has been sent.
      output("data: " + fault.json() + "\n\n");
    }
  }

 private:
  void read(Server& server, Route route, const Json& body) {
    constexpr std::array kReaders = {read_completion, read_chat,      read_response, read_embedding,
                                     read_rerank,     read_rerank_v2, read_classify};
    if (!body.is_object()) body.reject("a JSON object is expected");
    if (body.has_duplicate_keys()) throw Fault(400, "the request gives a field twice");
    const auto for_route = [route](const Engine& each) { return fitness(each, route); };
    Engine& best = *std::ranges::max_element(server.engines, {}, for_route);
    Engine& engine =
        body["model"].present() ? find_engine(server, body["model"].as_string()) : best;
    if (route != Route::embeddings && for_route(engine) == 0 && for_route(best) > 0)
      refuse_route(engine.name,
                   fmt::format("cannot answer this route, but {} can", quote(best.name)));
    edited_ = body["edits"].truthy();
    call_ = kReaders.at(static_cast<size_t>(route))(engine, body, allowance_);
    ticket_.emplace(server.scheduler, engine.model, call_->tasks(), call_->is_stream());
  }

  std::vector<Report> collect(Scheduler::Ticket& ticket) const {
    try {
      return ticket.collect(std::chrono::milliseconds(50));
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::too_large) throw Fault(503, error.what());
      if (error.kind() == ErrorKind::invalid_argument) throw Fault(400, error.what());
      if (edited_) throw Fault(400, "with these edits, the model's output is not finite", "edits");
      throw Fault(500, error.what());
    } catch (const std::bad_alloc&) {
      throw Fault(503, "the server is out of memory");
    }
  }

  std::function<void()> heartbeat_;
  bool edited_ = false;
  // These end in reverse: the scheduler lets go of the tasks, they are freed, and then so counted.
  Allowance allowance_;
  std::unique_ptr<Call> call_;
  std::optional<Scheduler::Ticket> ticket_;
};

}  // namespace

std::string fresh_id(std::string_view prefix) {
  std::random_device random;
  return fmt::format("{}-{:08x}{:08x}{:08x}", prefix, random(), random(), random());
}

int64_t unix_time() {
  return std::chrono::system_clock::to_time_t(std::chrono::system_clock::now());
}

Engine::Engine(const NamedModel& named, const Settings& settings, Scheduler& scheduler,
               Metrics& metrics)
    : name(named.name),
      model(scheduler.add(loaded(named.model))),
      input_limit(std::min(model.spec().context,
                           model.spec().reader().causal ? Json::kIntMax : settings.encoder_tokens)),
      chat(try_chat_dialect(model)),
      settings(settings),
      scheduler(scheduler),
      metrics(metrics) {
  const LoadedTokenizer& tokenizer = model.require_tokenizer();
  if (chat.get() != nullptr) (void)tokenizer.trie();  // So that the first schema need not wait.
}

Api::Api(const std::vector<NamedModel>& models, const Settings& settings)
    : server_(std::make_unique<Server>(settings)) {
  for (const NamedModel& named : models)
    server_->engines.emplace_back(named, server_->settings, server_->scheduler, server_->metrics);
}

Api::~Api() = default;

Reply Api::accept(Route route, std::string_view body, std::function<void()> heartbeat) const {
  const auto exchange = std::make_shared<Exchange>(*server_, route, body, std::move(heartbeat));
  if (!exchange->is_stream()) exchange->await({});
  return {exchange->is_stream(), [exchange](const Output& output) { exchange->write(output); }};
}

std::string Api::list_models() const {
  std::vector<std::string> models;
  for (const Engine& engine : server_->engines)
    models.emplace_back(trim(describe_model(engine.name)));
  return fmt::format(R"({{"object":"list","data":[{}]}})", join(models, ","));
}

std::string Api::describe_model(std::string_view name) const {
  const Engine& engine = find_engine(*server_, name);
  std::string text;
  JsonWriter json([&](std::string_view piece) { text += piece; });
  json.field("id", engine.name);
  json.field("object", "model");
  json.field("created", server_->started);
  json.field("owned_by", "clearhead");
  json.field("max_model_len", longest_input(engine));
  json.finish();
  return text;
}

void Api::count(std::string_view route, int status, double seconds) const {
  server_->metrics.count_request(route, status, seconds);
}

std::string Api::metrics() const {
  std::unique_lock lock(server_->load.mutex);
  const int requests = server_->load.requests;
  lock.unlock();
  return server_->metrics.text(server_->scheduler.statistics(), requests);
}

}  // namespace clearhead::serve
