#include "serve/chat/reply_grammar.h"

#include <algorithm>

#include "grammar/grammar_builder.h"

namespace clearhead::serve {
namespace {

using grammar::kUnbounded;
using grammar::Regex;
using grammar::Regexes;
using grammar::Rule;

class ReplyGrammar {
 public:
  ReplyGrammar(const ChatDialect& dialect, const Conversation& conversation,
               const TextPipeline& tokenizer)
      : dialect_(dialect),
        syntax_(dialect.calls),
        conversation_(conversation),
        tokenizer_(tokenizer) {}

  std::shared_ptr<const grammar::Grammar> build(ChatPrompt::Reasoning reasoning) {
    return builder_.finish(regexes_.sequence({thoughts(reasoning), answer()}));
  }

 private:
  /// A marker that is one token must be written as that, since the model was trained so.
  Regex marker(std::string_view text) {
    const std::optional<int> id = tokenizer_.find(text);
    return id ? builder_.token(*id) : regexes_.bytes(text);
  }

  Regex any_bytes() { return regexes_.repeat(regexes_.one_of({{0, 0xFF}}), 0, kUnbounded); }

  Regex text_without(const std::vector<std::string>& markers) {
    std::vector<Regex> all = {any_bytes()};
    for (const std::string& text : markers) {
      all.push_back(regexes_.complement(
          regexes_.sequence({Regexes::kAnything, regexes_.bytes(text), Regexes::kAnything})));
    }
    return regexes_.both(all);
  }

  Regex thoughts(ChatPrompt::Reasoning reasoning) {
    if (reasoning == ChatPrompt::Reasoning::over || !dialect_.reasoning) return Regexes::kEmpty;
    const auto& [open, close] = *dialect_.reasoning;
    const Regex rest = regexes_.sequence({text_without({close}), marker(close)});
    if (reasoning == ChatPrompt::Reasoning::begun) return rest;
    if (conversation_.skips_reasoning) return Regexes::kEmpty;
    return regexes_.repeat(regexes_.sequence({builder_.gap(), marker(open), rest}), 0, 1);
  }

  Regex answer() {
    if (conversation_.choice != Conversation::Choice::free) return calls();
    const Regex called = conversation_.tools.empty() ? Regexes::kNothing : calls();
    if (conversation_.schema)
      return regexes_.either({builder_.value(builder_.schema(*conversation_.schema)), called});
    const Regex prose = text_without(syntax_.openers);
    if (syntax_.layout != CallSyntax::Layout::bare)
      return regexes_.sequence({prose, regexes_.repeat(called, 0, 1)});
    const Regex spaces =
        regexes_.repeat(regexes_.one_of({{'\t', '\r'}, {' ', ' '}}), 0, kUnbounded);
    const Regex json = regexes_.sequence({spaces, regexes_.symbol('{'), Regexes::kAnything});
    return regexes_.either({regexes_.both({prose, regexes_.complement(json)}), called});
  }

  Rule arguments(const Tool& tool) {
    static const Json kAny = Json::empty("");
    const bool is_enforced = tool.strict || conversation_.choice != Conversation::Choice::free;
    return builder_.object_schema(is_enforced ? tool.parameters : kAny);
  }

  Regex calls() {
    using Layout = CallSyntax::Layout;
    const bool is_named = conversation_.choice == Conversation::Choice::named;
    const int most =
        conversation_.parallel && !is_named && !syntax_.one_call_per_turn ? kUnbounded : 1;
    std::vector<Rule> objects;
    std::vector<Regex> named;
    for (const Tool& tool : is_named ? std::span(&conversation_.tools[conversation_.named], 1)
                                     : std::span(conversation_.tools)) {
      const Rule rule = arguments(tool);
      if (syntax_.layout == Layout::named) {
        named.push_back(regexes_.sequence(
            {regexes_.bytes(tool.name), marker(kArgumentsMarker), builder_.value(rule)}));
      } else {
        objects.push_back(
            builder_.object({{"name", builder_.string(tool.name)}, {syntax_.arguments_key, rule}}));
      }
    }
    std::vector<Regex> openers;
    openers.reserve(syntax_.openers.size());
    for (const std::string& text : syntax_.openers) openers.push_back(marker(text));
    const Regex opener = regexes_.sequence({builder_.gap(), regexes_.either(openers)});
    const Rule one = builder_.any_of(objects);
    const Rule list = builder_.list(one, 1, most);

    if (syntax_.layout == Layout::list) return regexes_.sequence({opener, builder_.value(list)});
    if (syntax_.layout == Layout::bare) {
      const Rule json = most == 1 ? one : builder_.any_of({one, list});
      return regexes_.sequence({regexes_.repeat(opener, 0, 1), builder_.value(json)});
    }
    const Regex call =
        syntax_.layout == Layout::named
            ? regexes_.either(named)
            : regexes_.sequence({builder_.value(one), builder_.gap(), marker(syntax_.closer)});
    // A line break after a call must not force another.
    return regexes_.sequence({regexes_.repeat(regexes_.sequence({opener, call}), 1, most),
                              most == 1 ? Regexes::kEmpty : builder_.gap()});
  }

  const ChatDialect& dialect_;
  const CallSyntax& syntax_;
  const Conversation& conversation_;
  const TextPipeline& tokenizer_;
  grammar::GrammarBuilder builder_;
  Regexes& regexes_ = builder_.regexes();
};

}  // namespace

std::shared_ptr<const grammar::Grammar> make_reply_grammar(const ChatDialect& dialect,
                                                           const Conversation& conversation,
                                                           ChatPrompt::Reasoning reasoning,
                                                           const TextPipeline& tokenizer) {
  const bool is_free = !conversation.schema && conversation.choice == Conversation::Choice::free &&
                       (conversation.parallel || conversation.tools.empty()) &&
                       std::ranges::none_of(conversation.tools, &Tool::strict);
  return is_free ? nullptr : ReplyGrammar(dialect, conversation, tokenizer).build(reasoning);
}

}  // namespace clearhead::serve
