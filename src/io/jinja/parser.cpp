#include "jinja/parser.h"

#include "jinja/expression_parser.h"

namespace clearhead::jinja {
namespace {

constexpr std::string_view kRefusedTags[] = {"autoescape", "block",   "call",  "extends", "from",
                                             "import",     "include", "print", "with"};

class StatementParser {
 public:
  explicit StatementParser(TokenStream& tokens) : tokens_(tokens), expressions_(tokens) {}

  /// Reads up to the name of a tag among `enders`, or without any to the end of the template.
  Block statements_until(std::initializer_list<std::string_view> enders) {
    Block block;
    while (!tokens_.sees(TokenKind::end)) {
      const Token& token = tokens_.take();
      Statement statement{Kind::output, token.line};
      if (token.kind == TokenKind::text) {
        statement.expressions.push_back({.line = token.line, .value = Value::string(token.text)});
      } else if (token.kind == TokenKind::open_output) {
        statement.expressions.push_back(expressions_.expression_or_tuple());
        close_tag();
      } else {
        for (const std::string_view ender : enders) {
          if (tokens_.sees(ender)) return block;
        }
        read_tag(statement);
        close_tag();
      }
      block.statements.push_back(std::move(statement));
    }
    if (enders.size() > 0) tokens_.unexpected(quote(*enders.begin()));
    return block;
  }

 private:
  using Kind = Statement::Kind;

  void close_tag() {
    if (!tokens_.sees(TokenKind::close)) tokens_.unexpected("the end of the tag");
    tokens_.take();
  }

  /// Reads a body into the statement, and returns the name of the tag that ended it.
  std::string_view read_body(Statement& statement, std::initializer_list<std::string_view> enders) {
    tokens_.accept(":");
    close_tag();
    statement.blocks.push_back(tokens_.nested([&] { return statements_until(enders); }));
    return tokens_.take().text;
  }

  void read_tag(Statement& statement) {
    const std::string& name = tokens_.expect_name();
    if (name == "if") return read_if(statement);
    if (name == "for") return read_for(statement);
    if (name == "set") return read_set(statement);
    if (name == "macro") return read_macro(statement);
    if (name == "filter") {
      statement.kind = Kind::filter_block;
      read_filtered_body(statement, expressions_.filter(expressions_.variable(kBlockText)),
                         "endfilter");
    } else if (name == "generation") {
      statement.kind = Kind::generation;
      read_body(statement, {"endgeneration"});
    } else if (name == "break" || name == "continue") {
      statement.kind = name == "break" ? Kind::break_loop : Kind::continue_loop;
    } else if (std::count(std::begin(kRefusedTags), std::end(kRefusedTags), name) > 0) {
      refuse_at(statement.line, "the tag " + quote(name));
    } else {
      tokens_.malformed("unexpected tag " + quote(name));
    }
  }

  void read_if(Statement& statement) {
    statement.kind = Kind::branch;
    std::string_view next = "elif";
    while (next == "elif") {
      statement.expressions.push_back(expressions_.plain_or_tuple());
      next = read_body(statement, {"endif", "elif", "else"});
    }
    if (next == "else") read_body(statement, {"endif"});
  }

  void read_for(Statement& statement) {
    statement.kind = Kind::loop;
    statement.targets.push_back(expressions_.target());
    tokens_.expect("in");
    statement.expressions.push_back(expressions_.plain_or_tuple());
    if (tokens_.accept("if")) statement.expressions.push_back(expressions_.expression());
    if (tokens_.sees("recursive")) refuse_at(tokens_.line(), "recursive loops");
    if (read_body(statement, {"endfor", "else"}) == "else") read_body(statement, {"endfor"});
  }

  void read_set(Statement& statement) {
    statement.targets.push_back(expressions_.target());
    if (tokens_.accept("=")) {
      statement.kind = Kind::assign;
      statement.expressions.push_back(expressions_.expression_or_tuple());
    } else {
      statement.kind = Kind::assign_block;
      read_filtered_body(statement, expressions_.variable(kBlockText), "endset");
    }
  }

  void read_filtered_body(Statement& statement, Expression text, std::string_view ender) {
    while (tokens_.accept("|")) text = expressions_.filter(std::move(text));
    statement.expressions.push_back(std::move(text));
    read_body(statement, {ender});
  }

  void read_macro(Statement& statement) {
    statement.kind = Kind::macro;
    std::vector<Expression>& names = statement.targets;
    names.push_back(expressions_.new_name());
    tokens_.expect("(");
    while (!tokens_.accept(")")) {
      if (names.size() > kMaxArguments) {
        fail_at(statement.line, ErrorKind::too_large,
                fmt::format("a macro has more than {} parameters", kMaxArguments));
      }
      if (names.size() > 1) tokens_.expect(",");
      names.push_back(expressions_.new_name());
      for (size_t i = 1; i + 1 < names.size(); ++i) {
        if (names[i].name == names.back().name) tokens_.malformed("two parameters share a name");
      }
      if (tokens_.accept("=")) {
        statement.expressions.push_back(expressions_.expression());
      } else if (!statement.expressions.empty()) {
        tokens_.unexpected("a default value");
      }
    }
    read_body(statement, {"endmacro"});
  }

  TokenStream& tokens_;
  ExpressionParser expressions_;
};

}  // namespace

Block parse(std::string_view source) {
  TokenStream tokens(tokenize(source));
  return StatementParser(tokens).statements_until({});
}

}  // namespace clearhead::jinja
