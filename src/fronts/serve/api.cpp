#include "serve/api.h"

#include <random>

#include "base/error.h"
#include "base/string_util.h"
#include "serve/call.h"
#include "serve/fault.h"
#include "serve/fields.h"

namespace clearhead::serve {
namespace {

Deferred<ChatFormat> try_chat_format(const LoadedModel& model) {
  try {
    return ChatFormat(model);
  } catch (const Error& error) {
    return error;
  }
}

void require_own_name(const Settings& settings, std::string_view name) {
  if (name == settings.name) return;
  throw Fault(
      404,
      fmt::format("this server has only the model {}, not {}", quote(settings.name), quote(name)),
      "model", "model_not_found");
}

/// One request, from its arrival until its answer has been written.
class Exchange {
 public:
  Exchange(Engine& engine, Route route, std::string_view text, std::function<void()> heartbeat)
      : heartbeat_(std::move(heartbeat)), allowance_(engine.load, engine.settings) {
    constexpr size_t kLargeBody = 1 << 16;
    std::unique_lock turn(engine.large_body, std::defer_lock);
    if (text.size() > kLargeBody) turn.lock();
    heartbeat_();
    blame("", [&] {
      read(engine, route, Json::parse(text, std::string(kBodyName)));
      ticket_.emplace(engine.scheduler, call_->tasks(), call_->is_stream());
    });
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
  void read(Engine& engine, Route route, const Json& body) {
    constexpr std::array kReaders = {read_completion, read_chat, read_embedding, read_rerank};
    if (!body.is_object()) body.reject("a JSON object is expected");
    if (body.has_duplicate_keys()) throw Fault(400, "the request gives a field twice");
    require_own_name(engine.settings, body["model"].string_or(engine.settings.name));
    edited_ = body["edits"].truthy();
    call_ = kReaders.at(static_cast<size_t>(route))(engine, body, allowance_);
  }

  std::vector<Report> collect(Scheduler::Ticket& ticket) const {
    try {
      return ticket.collect(std::chrono::milliseconds(50));
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::too_large) throw Fault(503, error.what());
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

void write_model(JsonWriter& json, const Engine& engine) {
  json.field("id", engine.settings.name);
  json.field("object", "model");
  json.field("created", engine.started);
  json.field("owned_by", "clearhead");
  json.field("max_model_len", engine.input_limit);
}

}  // namespace

std::string fresh_id(std::string_view prefix) {
  std::random_device random;
  return fmt::format("{}-{:08x}{:08x}{:08x}", prefix, random(), random(), random());
}

int64_t unix_time() {
  return std::chrono::system_clock::to_time_t(std::chrono::system_clock::now());
}

Engine::Engine(const LoadedModel& model, Settings chosen)
    : model(model),
      settings(std::move(chosen)),
      input_limit(std::min(model.spec().context,
                           model.spec().reader().causal ? Json::kIntMax : settings.encoder_tokens)),
      started(unix_time()),
      chat(try_chat_format(model)),
      scheduler(model, {.batch = static_cast<size_t>(settings.batch),
                        .cache_bytes = size_t{1'000'000} * settings.cache_mb}) {
  (void)model.require_tokenizer();
}

Api::Api(const Model& model, Settings settings)
    : model_(model), engine_(std::make_unique<Engine>(loaded(model_), std::move(settings))) {}

Api::~Api() = default;

Reply Api::accept(Route route, std::string_view body, std::function<void()> heartbeat) const {
  const auto exchange = std::make_shared<Exchange>(*engine_, route, body, std::move(heartbeat));
  if (!exchange->is_stream()) exchange->await({});
  return {exchange->is_stream(), [exchange](const Output& output) { exchange->write(output); }};
}

std::string Api::list_models() const {
  return fmt::format(R"({{"object":"list","data":[{}]}})",
                     trim(describe_model(engine_->settings.name)));
}

std::string Api::describe_model(std::string_view name) const {
  require_own_name(engine_->settings, name);
  std::string text;
  JsonWriter json([&](std::string_view piece) { text += piece; });
  write_model(json, *engine_);
  json.finish();
  return text;
}

void Api::count(std::string_view route, int status, double seconds) const {
  engine_->metrics.count_request(route, status, seconds);
}

std::string Api::metrics() const {
  std::unique_lock lock(engine_->load.mutex);
  const int requests = engine_->load.requests;
  lock.unlock();
  return engine_->metrics.text(engine_->scheduler.statistics(), requests);
}

}  // namespace clearhead::serve
