// clearhead._core: the C++ API, nearly as it is. The package around it gives the typed signatures.
#include <array>

#include "call.h"
#include "options.h"
#include "to_python.h"

namespace clearhead::python {
namespace {

template <typename Work>
auto without_gil(const Work& work) {
  const nb::gil_scoped_release released;
  return work();
}

/// Defines functions of a class or a module, each as a Call.
template <typename Scope>
class Guarded {
 public:
  explicit Guarded(Scope scope) : scope_(std::move(scope)) {}

  template <typename Body>
  Guarded& def(const char* name, Body body) {
    scope_.def(name, std::move(body), nb::call_guard<Call>());
    return *this;
  }

 private:
  Scope scope_;
};

/// Binds a method that takes one input and an options struct.
template <typename Result, typename Subject, typename Options>
auto method(Result (Model::*call)(const Subject&, const Options&) const) {
  return [call](const Model& model, nb::handle input, const nb::dict& keywords) {
    const auto subject = read_as<Subject>(input, "the input");
    const auto options = options_from<Options>(keywords);
    return convert(without_gil([&] { return (model.*call)(subject, options); }));
  };
}

template <typename Result>
auto opener(Result (*open)(const std::string&, const LoadOptions&)) {
  return [open](nb::handle name, const nb::dict& keywords) {
    const auto text = read_as<std::string>(name, "name");
    const auto options = options_from<LoadOptions>(keywords);
    Result result = without_gil([&] { return open(text, options); });
    if constexpr (std::is_same_v<Result, Info>) {
      return convert(result);
    } else {
      return result;
    }
  };
}

/// A Chat is for one thread at a time, and Python code cannot be trusted with that.
struct GuardedChat {
  Chat chat;
  bool busy = false;  // Read and written only with the GIL.

  void require_idle() const {
    if (busy) throw Error(ErrorKind::invalid_argument, "this chat is still writing a reply");
  }

  nb::object send(nb::handle text, const nb::dict& keywords) {
    const auto message = read_as<std::string>(text, "text");
    const auto options = options_from<GenerateOptions>(keywords);
    require_idle();
    busy = true;
    const std::unique_ptr<bool, void (*)(bool*)> release(&busy, [](bool* flag) { *flag = false; });
    return convert(without_gil([&] { return chat.send(message, options); }));
  }
};

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  constexpr std::array kKinds = {"invalid_argument", "not_found", "bad_file", "unsupported",
                                 "too_large",        "io",        "network"};
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const nb::object made = nb::module_::import_("clearhead.errors")
                                .attr("make_error")(kKinds[static_cast<size_t>(error.kind())],
                                                    convert(std::string(error.what())));
    PyErr_SetObject(made.type().ptr(), made.ptr());
  }
}

void bind_tokenizer(nb::module_& module) {
  Guarded{nb::class_<Tokenizer>(module, "Tokenizer")}
      .def("origin", [](const Tokenizer& self) { return convert(self.origin()); })
      .def("tokenize",
           [](const Tokenizer& self, nb::handle input, bool special) {
             const auto text = read_as<std::string>(input, "text");
             return convert(without_gil([&] { return self.tokenize(text, {special}); }));
           })
      .def("tokens",
           [](const Tokenizer& self, nb::handle input, bool special) {
             const auto given = read_as<Input>(input, "the input");
             return convert(without_gil([&] {
               return given.text() != nullptr ? self.tokens(*given.text(), {special})
                                              : self.tokens(*given.ids());
             }));
           })
      .def("detokenize", [](const Tokenizer& self, nb::handle ids) {
        return convert(self.detokenize(read_as<std::vector<int>>(ids, "ids")));
      });
}

nb::object search(const Model& model, nb::handle input, nb::handle vectors,
                  const nb::dict& keywords) {
  const auto query = read_as<Input>(input, "query");
  const auto options = options_from<SearchOptions>(keywords);
  const auto among = [&](const auto& rows) {
    return convert(without_gil([&] { return model.search(query, rows, options); }));
  };
  return nb::isinstance<nb::str>(vectors) ? among(read_as<std::string>(vectors, "vectors"))
                                          : among(read_as<Array>(vectors, "vectors"));
}

void bind_model(nb::module_& module) {
  Guarded{nb::class_<GuardedChat>(module, "Chat")}
      .def("send", &GuardedChat::send)
      .def("messages", [](const GuardedChat& self) {
        self.require_idle();
        return convert(self.chat.messages());
      });

  Guarded{nb::class_<Model>(module, "Model")}
      .def("origin", [](const Model& self) { return convert(self.origin()); })
      .def("config", [](const Model& self) { return convert(self.config()); })
      .def("runtime", [](const Model& self) { return convert(self.runtime()); })
      .def("hook_names", [](const Model& self) { return convert(self.hook_names()); })
      .def("weight_names", [](const Model& self) { return convert(self.weight_names()); })
      .def("has_tokenizer", &Model::has_tokenizer)
      .def("tokenizer", &Model::tokenizer)
      .def("run", method(&Model::run_batch))
      .def("attend", method(&Model::attend))
      .def("predict", method(&Model::predict))
      .def("score", method(&Model::score))
      .def("generate", method(&Model::generate))
      .def("embed", method(&Model::embed))
      .def("compare", method(&Model::compare))
      .def("classify", method(&Model::classify))
      .def("patch", method(&Model::patch))
      .def("lens", method(&Model::lens))
      .def("gradients", method(&Model::gradients))
      .def("attribute", method(&Model::attribute))
      .def("view", method(&Model::view))
      .def("search", search)
      .def("chat",
           [](const Model& self, const nb::dict& keywords) {
             return GuardedChat{self.chat(options_from<ChatOptions>(keywords))};
           })
      .def("heads",
           [](const Model& self, const nb::dict& keywords) {
             const auto options = options_from<HeadsOptions>(keywords);
             return convert(without_gil([&] { return self.heads(options); }));
           })
      .def("weight",
           [](const Model& self, nb::handle given) {
             const auto name = read_as<std::string>(given, "name");
             return convert(without_gil([&] { return self.weight(name); }));
           })
      .def("unembed", [](const Model& self, nb::handle given) {
        const auto residual = read_as<Array>(given, "resid");
        return convert(without_gil([&] { return self.unembed(residual); }));
      });
}

/// `hooks` and `arrays` have an entry for each pattern that the run kept.
nb::object show_run(const nb::dict& keywords) {
  Run run;
  std::vector<Hook> hooks;
  std::vector<Array> arrays;
  double max_mb = 0;
  Keywords{keywords}("tokens", run.tokens)("source_tokens", run.source_tokens)(
      "dropped", run.dropped)("model", run.origin.model)("dtype", run.dtype)("hooks", hooks)(
      "arrays", arrays)("max_mb", max_mb);
  for (size_t i = 0; i < hooks.size(); ++i) {
    run.kept[hooks[i].name] = arrays.at(i);
    run.parts[hooks[i].name] = hooks[i].where;
  }
  return convert(without_gil([&] { return run.show(max_mb); }));
}

void bind_functions(nb::module_& module) {
  Guarded{module}
      .def("version", [] { return convert(version()); })
      .def("show_run", show_run)
      .def("load", opener(load))
      .def("info", opener(info))
      .def("pull", opener(pull))
      .def("load_tokenizer", opener(load_tokenizer))
      .def("train",
           [](nb::handle given_file, nb::handle given_out, const nb::dict& keywords) {
             const auto file = read_as<std::string>(given_file, "file");
             const auto out = read_as<std::string>(given_out, "out");
             const auto options = options_from<TrainOptions>(keywords);
             return convert(without_gil([&] { return train(file, out, options); }));
           })
      .def("load_runs",
           [](nb::handle given) {
             const auto path = read_as<std::string>(given, "path");
             return convert(without_gil([&] { return load_runs(path); }));
           })
      .def("attention",
           [](const nb::list& qkv, const nb::dict& keywords) {
             const auto arrays = read_as<std::vector<Array>>(qkv, "q, k or v");
             const auto options = options_from<AttentionOptions>(keywords);
             return convert(without_gil(
                 [&] { return attention(arrays.at(0), arrays.at(1), arrays.at(2), options); }));
           })
      .def("blend_arrays",
           [](const nb::dict& keywords) {
             Array vectors;
             Array similarity;
             Keywords{keywords}("vectors", vectors)("similarity", similarity);
             return convert(without_gil([&] { return blend(vectors, similarity); }));
           })
      .def("blend_text", [](nb::handle given, const nb::dict& keywords) {
        const auto text = read_as<std::string>(given, "text");
        const auto options = options_from<BlendOptions>(keywords);
        const nb::object holder = Keywords(keywords).object("model");
        const Model* model = holder.is_none() ? nullptr : nb::cast<const Model*>(holder);
        return convert(without_gil(
            [&] { return model != nullptr ? model->blend(text, options) : blend(text, options); }));
      });
}

}  // namespace
}  // namespace clearhead::python

NB_MODULE(_core, module) {
  using namespace clearhead::python;
  nanobind::set_leak_warnings(false);  // A model that is alive at exit is no fault of the user's.
  nanobind::register_exception_translator(translate);
  bind_tokenizer(module);
  bind_model(module);
  bind_functions(module);
  nanobind::module_::import_("atexit").attr("register")(nanobind::cpp_function(end_calls));
}
