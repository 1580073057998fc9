// Python containers as trees.

#include <algorithm>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/strings/str_format.h"
#include "ndwire/status.h"
#include "src/bindings/python/numpy_api.h"
#include "src/bindings/python/trees.h"

namespace ndwire::python {
namespace {

std::optional<int64_t> ToInt64(nb::handle integer) {
  int overflow = 0;
  const int64_t value = PyLong_AsLongLongAndOverflow(integer.ptr(), &overflow);
  if (value == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  return overflow == 0 ? std::optional(value) : std::nullopt;
}

// NumPy's strings and integers pass, since they find the same item in a dict.
Key ToKey(nb::handle key) {
  if (PyUnicode_CheckExact(key.ptr()) || PyArray_IsScalar(key.ptr(), Unicode)) {
    return std::string(Utf8(key));
  }
  if (PyLong_CheckExact(key.ptr()) || PyArray_IsScalar(key.ptr(), Integer)) {
    if (const std::optional<int64_t> value = ToInt64(key)) return *value;
    Raise(PyExc_ValueError, "an integer key must fit in 64 bits, signed");
  }
  Raise(PyExc_TypeError,
        "a key has type " + TypeName(key) + ", but must be a str or an int");
}

bool IsMapping(nb::handle object) {
  return PyDict_Check(object.ptr()) ||
         nb::isinstance(
             object, nb::module_::import_("collections.abc").attr("Mapping"));
}

bool IsStructured(nb::handle object) {
  return PyArray_Check(object.ptr()) &&
         PyDataType_HASFIELDS(AsDescr(DescrOf(object)));
}

class TreeBuilder {
 public:
  Tree Build(nb::handle object) {
    try {
      // The commonest small message has nothing that could be tied.
      if (PyArray_Check(object.ptr()) && !IsStructured(object)) {
        return NumpyToTensor(object, Access::kStore);
      }
      return Node(object);
    } catch (nb::python_error& error) {
      RaiseAtPath(failed_at_, error);
    }
  }

 private:
  Tree Node(nb::handle object) {
    PyObject* raw = object.ptr();
    if (PyArray_Check(raw)) return Array(object);
    if (object.is_none()) return None{};
    if (PyBool_Check(raw)) return raw == Py_True;
    if (PyFloat_CheckExact(raw)) return PyFloat_AS_DOUBLE(raw);
    if (PyUnicode_CheckExact(raw)) return std::string(Utf8(object));
    if (PyBytes_CheckExact(raw)) return Bytes{std::string(BytesOf(object))};
    if (PyLong_CheckExact(raw)) {
      if (const std::optional<int64_t> value = ToInt64(object)) return *value;
      return BigInt{ToString(
          nb::module_::import_("ndwire._integers").attr("to_digits")(object))};
    }
    if (PyDict_CheckExact(raw)) return Mapping(object);
    if (PyList_CheckExact(raw)) return List{Sequence(object)};
    if (PyTuple_CheckExact(raw)) return Tuple{Sequence(object)};
    if (IsPlainTorchTensor(object)) return Array(object);
    if (PyArray_IsScalar(raw, Generic)) return TypedScalar(object);
    // It comes back as numpy.complex128, which is a complex too.
    if (PyComplex_CheckExact(raw)) {
      return Scalar{ToTensor(Own(PyArray_FROM_O(raw)))};
    }
    return Instance(object);
  }

  // Of any other class. Unless it has a hint, a subclass of a plain type is
  // refused, as it would not come back.
  Tree Instance(nb::handle object) {
    const nb::object lowered = Hints().attr("lower")(object);
    if (!lowered.is_none()) {
      const nb::object plain = lowered[0];
      Tree tree =
          PyDict_Check(plain.ptr()) ? Mapping(object, plain) : Node(plain);
      tree.set_hint(std::string(Utf8(nb::object(lowered[1]))));
      return tree;
    }
    if (IsArray(object)) return Array(object);
    if (IsMapping(object)) return Mapping(object);
    Raise(PyExc_TypeError,
          "cannot store the type " + TypeName(object) +
              "; a tree holds arrays, NumPy scalars, dicts, lists, tuples, "
              "named tuples, jax pytrees, None, "
              "bool, int, float, complex, str and bytes");
  }

  Tree Child(const Key& key, nb::handle object) {
    try {
      return Node(object);
    } catch (const nb::python_error&) {
      failed_at_.push_back(key);
      throw;
    }
  }

  void Enter(nb::handle container) {
    if (std::ranges::find(open_, container.ptr()) != open_.end()) {
      Raise(PyExc_ValueError, "a " + TypeName(container) + " contains itself");
    }
    if (open_.size() == kMaxTreeDepth) {
      Raise(absl::ResourceExhaustedError(absl::StrFormat(
          "the tree is nested more than %d deep", kMaxTreeDepth)));
    }
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    open_.push_back(container.ptr());
  }

  std::vector<Tree> Sequence(nb::handle sequence) {
    Enter(sequence);
    // Another thread may change a list while a conversion runs Python code.
    const nb::tuple snapshot(sequence);
    std::vector<Tree> items;
    items.reserve(snapshot.size());
    for (const nb::handle item : snapshot) {
      items.push_back(Child(int64_t{std::ssize(items)}, item));
    }
    open_.pop_back();
    return items;
  }

  Dict Mapping(nb::handle mapping) { return Mapping(mapping, mapping); }

  // `mapping` holds the items of `container`.
  Dict Mapping(nb::handle container, nb::handle mapping) {
    Enter(container);
    // A copy, likewise; it also takes the order of an OrderedDict.
    const nb::dict snapshot = nb::steal<nb::dict>(
        nb::handle(reinterpret_cast<PyObject*>(&PyDict_Type))(mapping)
            .release());
    Dict dict;
    dict.items.reserve(snapshot.size());
    for (const auto [name, value] : snapshot) {
      Key key = ToKey(name);
      Tree child = Child(key, value);
      dict.items.emplace_back(std::move(key), std::move(child));
    }
    open_.pop_back();
    return dict;
  }

  static Scalar TypedScalar(nb::handle scalar) {
    // As arrays, these two would lose any NULs at their end.
    if (PyUnicode_Check(scalar.ptr())) {
      return {Unwrap(Tensor::FromText(DType::kString, {}, {{Utf8(scalar)}}))};
    }
    if (PyBytes_Check(scalar.ptr())) {
      return {Unwrap(Tensor::FromText(DType::kBytes, {}, {{BytesOf(scalar)}}))};
    }
    const nb::object array = Own(PyArray_FromScalar(scalar.ptr(), nullptr));
    if (IsStructured(array)) {
      Raise(PyExc_TypeError,
            "cannot store a structured scalar; pass numpy.asarray of it");
    }
    return {ToTensor(array)};
  }

  // The library ties tensors by their memory, so an array that has to be copied
  // is copied once.
  Tree Array(nb::handle array) {
    if (const auto seen = copies_.find(array.ptr()); seen != copies_.end()) {
      return seen->second.second;
    }
    Tree tree = IsStructured(array) ? Tree(Fields(array))
                                    : ToTensor(array, Access::kStore);
    const Tensor* tensor = tree.As<Tensor>();
    const bool view = tensor != nullptr && PyArray_Check(array.ptr()) &&
                      tensor->data() == PyArray_DATA(AsArray(array));
    if (!view) copies_.try_emplace(array.ptr(), nb::borrow(array), tree);
    return tree;
  }

  Record Fields(nb::handle structured) {
    RequirePlainArray(structured);
    if (PyArray_TYPE(AsArray(structured)) != NPY_VOID) {
      Raise(PyExc_TypeError,
            "the dtype is both a number and a struct; view it as one of them");
    }
    Enter(structured);
    const nb::object array =
        Own(PyArray_View(AsArray(structured), nullptr, &PyArray_Type));
    const nb::handle descr = DescrOf(array);
    Record record;
    record.rank = PyArray_NDIM(AsArray(array));
    record.item_size = PyArray_ITEMSIZE(AsArray(array));
    const nb::object fields = descr.attr("fields");
    for (const nb::handle name : descr.attr("names")) {
      // (dtype, offset), or (dtype, offset, title).
      const nb::object field = fields[name];
      const nb::object base = field[0].attr("base");
      if (nb::len(field) > 2 || PyDataType_HASSUBARRAY(AsDescr(base))) {
        Raise(PyExc_TypeError, "field \"" + Printable(Utf8(name)) +
                                   "\" has a title or nested subarrays, which "
                                   "would be lost");
      }
      Key key = ToKey(name);
      Tree child = Child(key, nb::object(array[name]));
      record.fields.items.emplace_back(std::move(key), std::move(child));
      record.offsets.push_back(nb::cast<uint64_t>(field[1]));
    }
    if (record.offsets.empty()) {
      Raise(PyExc_TypeError, "a structured dtype must have a field");
    }
    open_.pop_back();
    return record;
  }

  absl::InlinedVector<PyObject*, 8> open_;
  std::unordered_map<PyObject*, std::pair<nb::object, Tree>> copies_;
  std::vector<Key> failed_at_;
};

}  // namespace

nb::handle Hints() {
  static nb::handle module;  // Never freed.
  if (!module) module = nb::module_::import_("ndwire._hints").release();
  return module;
}

Tree ToTree(nb::handle object) { return TreeBuilder().Build(object); }

void RaiseAtPath(std::span<const Key> reversed_path, nb::python_error& error) {
  if (reversed_path.empty()) RaiseAt("the tree's root", error);
  std::string path;
  for (size_t i = reversed_path.size(); i-- > 0;) {
    const auto* name = std::get_if<std::string>(&reversed_path[i]);
    path += name != nullptr
                ? *name
                : std::to_string(std::get<int64_t>(reversed_path[i]));
    if (i > 0) path += '/';
  }
  RaiseAt("\"" + Printable(path) + "\"", error);
}

}  // namespace ndwire::python
