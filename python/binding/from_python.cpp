#include "from_python.h"

#include <nanobind/ndarray.h>

#include "base/error.h"
#include "base/string_util.h"

namespace clearhead::python {
namespace {

nb::object whole_number(Given given) {
  if (PyBool_Check(given.value.ptr()) || PyIndex_Check(given.value.ptr()) == 0)
    given.reject("a whole number");
  nb::object number = nb::steal(PyNumber_Index(given.value.ptr()));
  if (!number.is_valid()) throw nb::python_error();
  return number;
}

template <typename Number>
void read_whole(Given given, Number& to) {
  const nb::object number = whole_number(given);
  if (nb::try_cast(number, to)) return;
  throw Error(
      ErrorKind::invalid_argument,
      std::string(given.name) + " holds " + nb::repr(number).c_str() + ", which is out of range");
}

nb::object attribute(Given given, const char* name, const char* expected) {
  if (!nb::hasattr(given.value, name)) given.reject(expected);
  return given.value.attr(name);
}

}  // namespace

void Given::reject(const char* expected) const {
  const nb::object shown = nb::module_::import_("reprlib").attr("repr")(value);
  PyErr_Format(PyExc_TypeError, "%s holds %S, but %s is expected", name, shown.ptr(), expected);
  throw nb::python_error();
}

void Given::reject_choice(const EnumNames& choices) const {
  fail(ErrorKind::invalid_argument, "{} is {}, but must be one of {}", name,
       quote(read_as<std::string>(value, name)), join(choices, ", "));
}

void refuse_unknown(const nb::dict& keywords, const std::vector<std::string>& known) {
  nb::module_::import_("clearhead.errors").attr("refuse_unknown")(keywords, convert(known));
}

nb::tuple items_of(Given given) {
  const bool is_text =
      nb::isinstance<nb::str>(given.value) || nb::isinstance<nb::bytes>(given.value);
  if (is_text || !nb::hasattr(given.value, "__len__")) given.reject("a list");
  if (!nb::isinstance<nb::list>(given.value) && !nb::isinstance<nb::tuple>(given.value))
    nb::module_::import_("clearhead.errors").attr("refuse_table")(given.value, given.name);
  return nb::tuple(given.value);
}

Function hold(Given function) {
  if (PyCallable_Check(function.value.ptr()) == 0) function.reject("a function");
  return {new nb::object(nb::borrow(function.value)), [](nb::object* held) {
            const nb::gil_scoped_acquire gil;
            delete held;
          }};
}

void read(Given given, bool& to) { to = static_cast<bool>(nb::bool_(given.value)); }
void read(Given given, int& to) { read_whole(given, to); }
void read(Given given, std::uint64_t& to) { read_whole(given, to); }
void read(Given given, float& to) {
  to = static_cast<float>(read_as<double>(given.value, given.name));
}

void read(Given given, double& to) {
  if (!nb::try_cast(given.value, to)) given.reject("a number");
}

void read(Given given, std::string& to) {
  if (!nb::isinstance<nb::str>(given.value)) given.reject("a string");
  Py_ssize_t size = 0;
  const char* bytes = PyUnicode_AsUTF8AndSize(given.value.ptr(), &size);
  if (bytes == nullptr) throw nb::python_error();
  to.assign(bytes, size);
}

void read(Given given, Array& to) {
  const nb::object floats =
      nb::module_::import_("clearhead._arrays").attr("as_floats")(given.value, given.name);
  const auto view = nb::cast<nb::ndarray<const float, nb::c_contig, nb::device::cpu>>(floats);
  to = Array({view.shape_ptr(), view.shape_ptr() + view.ndim()}, {view.data(), view.size()});
}

void read(Given given, Input& to) {
  if (nb::isinstance<nb::str>(given.value)) {
    to = read_as<std::string>(given.value, given.name);
  } else if (nb::hasattr(given.value, "second_text")) {
    to = Input::pair(read_as<std::string>(given.value.attr("first_text"), "the text before a pair"),
                     read_as<std::string>(given.value.attr("second_text"), "pair"));
  } else if (nb::hasattr(given.value, "chat_ids")) {
    to = Input::conversation(read_as<std::vector<int>>(given.value.attr("chat_ids"), given.name));
  } else if (nb::hasattr(given.value, "__len__") && !nb::isinstance<nb::bytes>(given.value)) {
    to = read_as<std::vector<int>>(given.value, given.name);
  } else {
    given.reject("a text or a list of ids");
  }
}

void read(Given given, Layer& to) {
  to = given.value.equal(nb::str("embed")) ? Layer::embed()
                                           : Layer(read_as<int>(given.value, given.name));
}

void read(Given given, Hook& to) {
  if (nb::isinstance<nb::str>(given.value)) return read(given, to.name);
  const char* expected = "a hook point's name or clearhead.at(...)";
  read({attribute(given, "name", expected), "hook"}, to.name);
  read({attribute(given, "heads", expected), "head"}, to.where.heads);
  read({attribute(given, "positions", expected), "position"}, to.where.positions);
  read({nb::getattr(given.value, "indices", nb::tuple()), "index"}, to.where.indices);
  const nb::object range = nb::getattr(given.value, "range", nb::none());
  if (!range.is_none())
    to.where.range = options_from<PositionRange>(nb::cast<nb::dict>(range.attr("_asdict")()));
}

void read(Given given, Edit& to) {
  const char* expected = "an edit such as clearhead.zero(...)";
  read({attribute(given, "hook", expected), "hook"}, to.hook);
  read({attribute(given, "kind", expected), "kind"}, to.kind);
  if (to.kind == Edit::Kind::splice) {
    const nb::tuple value(attribute(given, "value", expected));
    read({nb::object(value[0]), "sae"}, to.sae);
    return read({nb::object(value[1]), "error_term"}, to.error_term);
  }
  if (to.kind != Edit::Kind::apply)
    return read({attribute(given, "value", expected), "value"}, to.value);
  to.callback = [function = hold({attribute(given, "value", expected), "fn"})](
                    Array& values, const HookInfo& info) {
    const nb::gil_scoped_acquire gil;
    (*function)(convert(values), convert(info));
  };
}

void read(Given given, Sae& to) {
  const char* expected = "what clearhead.load_sae returns";
  const nb::object core = attribute(given, "_core", expected);
  if (!nb::isinstance<Sae>(core)) given.reject(expected);
  to = nb::cast<Sae>(core);
}

void read(Given given, Metric& to) {
  const char* expected = "a metric such as clearhead.kl(), or a function of the logits";
  read({attribute(given, "kind", expected), "kind"}, to.kind);
  read({attribute(given, "answers", expected), "answer"}, to.answers);
  read({attribute(given, "foils", expected), "foil"}, to.foils);
  if (to.kind != Metric::Kind::function) return;
  to.function = [function = hold({attribute(given, "function", expected), "metric"})](
                    const Array& logits, Array* gradient) {
    const nb::gil_scoped_acquire gil;
    const nb::tuple returned((*function)(convert(logits), gradient != nullptr));
    if (gradient != nullptr) read({nb::object(returned[1]), "the metric's gradient"}, *gradient);
    return read_as<float>(nb::object(returned[0]), "the metric");
  };
}

void read(Given given, Edge& to) {
  const char* expected = "an edge, or a (source, target) pair";
  read({attribute(given, "source", expected), "source"}, to.source);
  read({attribute(given, "target", expected), "target"}, to.target);
  read({attribute(given, "score", expected), "score"}, to.score);
  read({attribute(given, "error", expected), "error"}, to.error);
}

void read(Given given, Message& to) {
  if (!nb::isinstance<nb::dict>(given.value)) given.reject("a dict with a role and content");
  if (!nb::cast<nb::dict>(given.value).contains("role") ||
      !nb::cast<nb::dict>(given.value).contains("content"))
    given.reject("a dict with a role and content");
  read({nb::object(given.value["role"]), "role"}, to.role);
  read({nb::object(given.value["content"]), "content"}, to.content);
}

void read(Given given, PatchCase& to) {
  to = options_from<PatchCase>(nb::cast<nb::dict>(given.value));
}

void read(Given given, ProgressCallback& to) {
  to = [function = hold(given)](const Progress& progress) {
    const nb::gil_scoped_acquire gil;
    (*function)(convert(progress.task), progress.done, progress.total);
  };
}

void read(Given given, std::function<bool(std::string_view)>& to) {
  to = [function = hold(given)](std::string_view text) {
    const nb::gil_scoped_acquire gil;
    return !(*function)(convert(std::string(text))).is(nb::bool_(false));
  };
}

void read(Given given, std::map<int, double>& to) {
  const nb::object items = attribute(given, "items", "a dict from token ids to numbers");
  for (const nb::handle item : nb::tuple(items()))
    to[read_as<int>(nb::object(item[0]), given.name)] =
        read_as<double>(nb::object(item[1]), given.name);
}

}  // namespace clearhead::python
