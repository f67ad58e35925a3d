#include "jinja/loop.h"

#include "jinja/errors.h"

namespace clearhead::jinja {

Value Loop::handle(const std::shared_ptr<Loop>& loop) {
  return Value::handle(Type::loop, make_metered<std::weak_ptr<Loop>>(loop));
}

std::shared_ptr<Loop> Loop::behind(const Value& handle) {
  std::shared_ptr<Loop> loop = handle.object<std::weak_ptr<Loop>>().lock();
  if (!loop || loop->testing_) refuse("using \"loop\" outside its body");
  return loop;
}

bool Loop::reach(size_t count) {
  testing_ = true;
  while (condition_ && passed_.size() < count && tested_ < source_.items().size()) {
    const Value& candidate = source_.items()[tested_++];
    if (condition_(candidate)) passed_.push_back(candidate);
  }
  testing_ = false;
  return kept().size() >= count;
}

size_t Loop::length() {
  reach(source_.items().size());
  return kept().size();
}

Value Loop::attribute(const Value& name) {
  const auto count = [](size_t number) { return Value::integer(static_cast<int64_t>(number)); };
  const std::string_view key = name.text();
  if (key == "index0") return count(number_ - 1);
  if (key == "index") return count(number_);
  if (key == "first") return Value::boolean(number_ == 1);
  if (key == "last") return Value::boolean(!reach(number_ + 1));
  if (key == "length") return count(length());
  if (key == "revindex0") return count(length() - number_);
  if (key == "revindex") return count(length() - number_ + 1);
  if (key == "previtem" && number_ > 1) return kept()[number_ - 2];
  if (key == "nextitem" && reach(number_ + 1)) return kept()[number_];
  if (key == "depth0") return count(0);
  if (key == "depth") return count(1);
  if (key == "cycle" || key == "changed") refuse("loop.{}", key);
  return Value::missing(name);
}

}  // namespace clearhead::jinja
