#include "jinja/functions.h"

#include <array>
#include <ctime>

#include "base/utf8.h"
#include "jinja/errors.h"
#include "jinja/printing.h"

namespace clearhead::jinja {
namespace {

Value make_range(const Arguments& arguments) {
  const Value zero = Value::integer(0);
  const Values given = arguments.bind({{""}, {"", zero}, {"", Value::integer(1)}});
  const bool from_zero = arguments.positional.size() == 1;
  const int64_t stop = given[from_zero ? 0 : 1].as_integer();
  const int64_t step = given[2].as_integer();
  if (step == 0) reject("a range's step cannot be zero");
  Values numbers;
  for (int64_t at = from_zero ? 0 : given[0].as_integer(); step > 0 ? at < stop : at > stop;) {
    if (numbers.size() == kMaxRangeItems) {
      fail(ErrorKind::too_large, "a range has more than {} items", kMaxRangeItems);
    }
    numbers.push_back(Value::integer(at));
    if (__builtin_add_overflow(at, step, &at)) break;
  }
  return Value::sequence(Type::range, std::move(numbers));
}

/// Python's dict(source, **named).
Dict make_dict(const Arguments& arguments) {
  if (arguments.positional.size() > 1) reject("{} takes one source", quote(arguments.callee));
  Dict dict;
  for (const Value& source : arguments.positional) {
    if (source.is(Type::undefined)) reject("cannot make a dict of {}", source.describe());
    const Value pairs = source.is(Type::dict)
                            ? Value::sequence(Type::list, source.entries().pairs())
                            : source.iterate();
    for (const Value& entry : pairs.items()) {
      const Value pair = entry.iterate();
      if (pair.items().size() != 2) reject("a dict is made of pairs");
      dict.set(pair.items()[0], pair.items()[1]);
    }
  }
  for (const Dict::Entry& entry : arguments.named) dict.set(entry.first, entry.second);
  return dict;
}

Value format_now(std::string_view format, std::optional<std::time_t> fixed) {
  constexpr std::string_view kDirectives = "aAbBdDeFHIjmMpRSTuwyY%";
  const std::time_t now = fixed.value_or(std::time(nullptr));
  std::tm local{};
  fixed ? gmtime_r(&now, &local) : localtime_r(&now, &local);
  spend(20 + 4 * format.size());
  String out;
  while (!format.empty()) {
    const size_t size = format.starts_with("%-") ? 3 : format.starts_with('%') ? 2 : 1;
    const std::string piece(format.substr(0, size));
    format.remove_prefix(piece.size());
    if (size == 1 && piece[0] != '\0') {
      out += piece;
      continue;
    }
    if (piece.size() < size || kDirectives.find(piece.back()) == std::string_view::npos) {
      refuse("{} in \"strftime_now\"", quote(piece));
    }
    std::array<char, 64> buffer{};
    const size_t written = std::strftime(buffer.data(), buffer.size(), piece.c_str(), &local);
    out += replace_invalid_utf8({buffer.data(), written});  // The program may have set a locale.
  }
  return Value::string(std::move(out));
}

[[noreturn]] void raise_exception(const Value& message) {
  constexpr size_t kShown = 1000;
  const Value whole = stringify(message);
  const std::string_view text = whole.text();
  if (text.size() <= kShown) reject("{}", text);
  reject("{}…", text.substr(0, previous_char(text, kShown)));
}

}  // namespace

bool Functions::has(std::string_view name) {
  return name == "range" || name == "dict" || name == "namespace" || name == "raise_exception" ||
         name == "strftime_now" || name == "cycler" || name == "joiner" || name == "lipsum";
}

Value Functions::call(const Arguments& arguments) {
  const std::string_view name = arguments.callee;
  if (name == "range") return make_range(arguments);
  if (name == "dict") return Value::dict(make_dict(arguments));
  if (name == "raise_exception") raise_exception(arguments.bind({{"message"}})[0]);
  if (name == "strftime_now") return format_now(arguments.bind({{"format"}})[0].text(), now_);
  if (name != "namespace") refuse("the function {}", quote(name));
  // A shared_ptr without an owner only points.
  Value made =
      Value::handle(Type::name_space, {std::shared_ptr<void>(), &namespaces_.emplace_back()});
  for (const Dict::Entry& entry : make_dict(arguments)) {
    set_in_namespace(made, entry.first, entry.second);
  }
  return made;
}

void set_in_namespace(const Value& name_space, const Value& name, const Value& value) {
  if (!name_space.is(Type::name_space)) {
    reject("cannot set an attribute of {}, only of a namespace", name_space.describe());
  }
  if (name.is_text() && name.text().starts_with('_')) {
    reject("a namespace cannot hold {}, which starts with an underscore", quote(name.text()));
  }
  name_space.object<Dict>().set(name, value);
}

}  // namespace clearhead::jinja
