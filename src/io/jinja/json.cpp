#include "jinja/json.h"

#include <algorithm>

#include "base/utf8.h"
#include "formats/json_walk.h"
#include "jinja/errors.h"
#include "jinja/operators.h"
#include "jinja/printing.h"

namespace clearhead::jinja {
namespace {

class ValueBuilder : public JsonListener {
 public:
  [[nodiscard]] const Value& result() const { return open_.front().front(); }

  void null() override { add(Value::none()); }
  void boolean(bool value) override { add(Value::boolean(value)); }
  void integer(int64_t value) override { add(Value::integer(value)); }
  void real(double value) override { add(Value::real(value)); }
  void string(std::string_view value) override { add(Value::string(value)); }

  void open() override {
    if (std::ssize(open_) > kMaxValueDepth) {
      fail(ErrorKind::too_large, "its input is nested more than {} levels deep", kMaxValueDepth);
    }
    open_.emplace_back();
  }

  void close_array() override { add(Value::sequence(Type::list, close())); }

  void close_object() override {
    const Values parts = close();
    Dict members;
    for (size_t i = 0; i < parts.size(); i += 2) members.set(parts[i], parts[i + 1]);
    add(Value::dict(std::move(members)));
  }

 private:
  void add(Value value) { open_.back().push_back(std::move(value)); }

  Values close() {
    Values parts = std::move(open_.back());
    open_.pop_back();
    return parts;
  }

  std::vector<Values> open_ = std::vector<Values>(1);  // What each unfinished container holds.
};

class JsonPrinter {
 public:
  JsonPrinter(String& out, const JsonStyle& style) : out_(out), style_(style) {}

  void write(const Value& value, int level) {
    spend(1);
    switch (value.type()) {
      case Type::none: out_ += "null"; break;
      case Type::boolean: out_ += value.truthy() ? "true" : "false"; break;
      case Type::integer:
      case Type::real: print(out_, value); break;
      case Type::string:
      case Type::markup: write_string(value.text()); break;
      case Type::list:
      case Type::tuple: write_array(value.items(), level); break;
      case Type::dict: write_object(value.entries(), level); break;
      default: reject("{} cannot be written as JSON", value.describe());
    }
  }

 private:
  void new_line(int level) {
    if (!style_.indent) return;
    spend(level);
    out_ += '\n';
    for (int i = 0; i < level; ++i) out_ += *style_.indent;
  }

  void write_array(const Values& items, int level) {
    out_ += '[';
    for (size_t i = 0; i < items.size(); ++i) {
      if (i > 0) out_ += style_.after_item;
      new_line(level + 1);
      write(items[i], level + 1);
    }
    if (!items.empty()) new_line(level);
    out_ += ']';
  }

  void write_object(const Dict& dict, int level) {
    Values keys = dict.keys();
    if (style_.sort_keys) std::stable_sort(keys.begin(), keys.end(), less);
    out_ += '{';
    for (size_t i = 0; i < keys.size(); ++i) {
      if (i > 0) out_ += style_.after_item;
      new_line(level + 1);
      const std::string_view mark = keys[i].is_text() ? "" : "\"";
      out_ += mark;
      write(keys[i], level + 1);
      out_.append(mark).append(style_.after_key);
      write(*dict.find(keys[i]), level + 1);
    }
    if (!keys.empty()) new_line(level);
    out_ += '}';
  }

  void write_string(std::string_view text) {
    spend_on_scan(text.size());
    out_ += '"';
    for (size_t at = 0; at < text.size();) {
      const Utf8Char c = decode_utf8(text, at);
      if (c.code < ' ' || c.code == '"' || c.code == '\\' || (style_.ascii_only && c.code > '~')) {
        write_escape(c.code);
      } else {
        out_ += text.substr(at, c.size);
      }
      at += c.size;
    }
    out_ += '"';
  }

  void write_escape(char32_t code) {
    constexpr std::u32string_view kShortened = U"\"\\\b\f\n\r\t";
    constexpr std::string_view kLetters = "\"\\bfnrt";
    if (const size_t at = kShortened.find(code); at != std::u32string_view::npos) {
      out_ += {'\\', kLetters[at]};
    } else if (code > 0xFFFF) {
      write_escape(0xD800 + ((code - 0x10000) >> 10U));
      write_escape(0xDC00 + (code & 0x3FFU));
    } else {
      spend(4);
      out_ += fmt::format("\\u{:04x}", static_cast<uint32_t>(code));
    }
  }

  String& out_;
  const JsonStyle& style_;
};

}  // namespace

Dict read_variables(std::string_view text) {
  if (text.size() > kMaxVariablesBytes) {
    fail(ErrorKind::too_large, "its input is larger than {} MiB", kMaxVariablesBytes >> 20);
  }
  ValueBuilder builder;
  walk_json(text, "its input", builder);
  if (!builder.result().is(Type::dict)) reject("its input is not a JSON object");
  return builder.result().entries();
}

String to_json(const Value& value, const JsonStyle& style) {
  String out;
  JsonPrinter(out, style).write(value, 0);
  return out;
}

}  // namespace clearhead::jinja
