#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "jinja/value.h"

namespace clearhead::jinja {

/// A running `for`, which its body sees as `loop`.
class Loop {
 public:
  using Condition = std::function<bool(const Value&)>;

  /// `condition` is the loop's `if`, or empty. It may read a namespace that the body changes, so
  /// as in Jinja an item is tested no sooner than it is needed.
  Loop(const Value& iterable, Condition condition)
      : source_(iterable.iterate()), condition_(std::move(condition)) {}

  /// Moves to the next item, if there is one.
  bool advance() { return reach(++number_); }
  [[nodiscard]] const Value& item() const { return kept()[number_ - 1]; }
  Value attribute(const Value& name);

  /// The handle does not own the loop, whose items may hold other handles.
  static Value handle(const std::shared_ptr<Loop>& loop);
  static std::shared_ptr<Loop> behind(const Value& handle);

 private:
  [[nodiscard]] const Values& kept() const { return condition_ ? passed_ : source_.items(); }
  bool reach(size_t count);
  size_t length();

  Value source_;
  Condition condition_;
  Values passed_;
  size_t tested_ = 0;
  size_t number_ = 0;  // Of the current item, from 1.
  bool testing_ = false;
};

}  // namespace clearhead::jinja
