#include "Signature.h"

#include "LiveValues.h"

#include "fusejit/Support/Check.h"

#include <algorithm>
#include <bit>

namespace fusejit {
namespace {

using Kind = Type::Kind;

/// Whether a value of kind `given` may be passed as `declared`, leaving aside what it contains.
bool fits(Kind given, Kind declared) {
  switch (declared) {
  case Kind::Number:
    return given == Kind::Int || given == Kind::Float || given == Kind::Bool;
  case Kind::Float:
    return given == Kind::Int || given == Kind::Float;
  case Kind::Device:
    return given == Kind::String;
  case Kind::List:
  case Kind::Tuple:
    return given == Kind::List || given == Kind::Tuple;
  case Kind::Class: // A named tuple.
    return given == Kind::Tuple;
  default:
    return given == declared || declared == Kind::Any;
  }
}

/// The alternative of `declared` that takes a value of kind `given`, or null.
const Type *resolve(Kind given, const Type &declared) {
  if (declared.kind != Kind::Optional && declared.kind != Kind::Union)
    return fits(given, declared.kind) ? &declared : nullptr;
  if (given == Kind::None && declared.kind == Kind::Optional)
    return &declared;
  if (auto exact = std::ranges::find(declared.elements, given, &Type::kind);
      exact != declared.elements.end())
    return &*exact;
  for (const Type &alternative : declared.elements)
    if (const Type *found = resolve(given, alternative))
      return found;
  return nullptr;
}

void addToken(Signature &signature, Kind kind, int64_t detail) {
  signature.form.push_back(static_cast<int64_t>(kind));
  signature.form.push_back(detail);
}

void addNumber(Signature &signature, Kind kind, int64_t number) {
  addToken(signature, kind, 0);
  signature.numbers.push_back(number);
}

void addString(Signature &signature, const std::string &text) {
  addToken(signature, Kind::String, std::ssize(text));
  signature.form.append_range(text);
}

/// What follows a tensor's dtype and rank in the form.
enum TensorForm : uint8_t { Strided, Contiguous, Shown };

bool showsNumbers(const TensorView &tensor) {
  constexpr int64_t mostNumbers = 2 * maxRank;
  return isInteger(tensor.dtype) && isSigned(tensor.dtype) && tensor.numel() > 0 &&
         tensor.numel() <= mostNumbers;
}

void addShownTensor(Signature &signature, const Tensor &tensor) {
  addToken(signature, Kind::Tensor, static_cast<int64_t>(tensor.dtype));
  signature.form.insert(signature.form.end(), {static_cast<int64_t>(tensor.rank()), Shown});
  signature.form.append_range(tensor.sizes);
  for (int64_t i = 0; i < tensor.numel(); ++i)
    if (showsNumbers(tensor))
      signature.numbers.push_back(tensor.at(i).toInt());
    else
      signature.form.push_back(static_cast<int64_t>(tensor.at(i).bits()));
  signature.addresses.push_back(tensor.data);
}

void addTensor(Signature &signature, const Tensor &tensor) {
  bool contiguous = tensor.isContiguous();
  for (int64_t token :
       {int64_t{static_cast<uint8_t>(Kind::Tensor)}, int64_t{static_cast<uint8_t>(tensor.dtype)},
        static_cast<int64_t>(tensor.rank()), int64_t{contiguous ? Contiguous : Strided}})
    signature.form.push_back(token);
  for (size_t dim = 0; dim < tensor.rank(); ++dim) {
    signature.numbers.push_back(tensor.sizes[dim]);
    if (!contiguous)
      signature.numbers.push_back(tensor.strides[dim]);
  }
  signature.addresses.push_back(tensor.data);
}

class Reader {
public:
  Reader(Signature &signature, const Argument &parameter)
      : signature(signature), parameter(parameter) {}

  void read(const Datum &datum, const Type &declared) {
    std::visit([&](const auto &value) { read(value, declared); },
               static_cast<const Datum::variant &>(datum));
  }

  void read(const Tensor &tensor, const Type &declared) {
    expect(Kind::Tensor, declared);
    if (tensor.strides.size() != tensor.rank() ||
        std::ranges::any_of(tensor.sizes, [](int64_t n) { return n < 0; }) ||
        (!tensor.data && tensor.numel() > 0))
      fail("input '{}' is not a valid tensor: check its sizes, strides and data", parameter.name);
    addTensor(signature, tensor);
    signature.tensors.push_back(&tensor);
  }

private:
  const Type &expect(Kind given, const Type &declared) const {
    const Type *type = resolve(given, declared);
    if (!type)
      fail("input '{}' must be {}, but it is or holds {}", parameter.name,
           declaredName(parameter.type), kindName(given));
    return *type;
  }

  static std::string declaredName(const Type &type) {
    return type.kind == Kind::Tensor ? "Tensor" : type.str();
  }
  static std::string kindName(Kind kind) {
    return kind == Kind::List    ? "list"
           : kind == Kind::Tuple ? "tuple"
           : kind == Kind::Dict  ? "dict"
                                 : Type{kind}.str();
  }

  void add(Kind kind, int64_t detail) { addToken(signature, kind, detail); }

  void read(None, const Type &declared) {
    expect(Kind::None, declared);
    add(Kind::None, 0);
  }
  void read(bool value, const Type &declared) {
    expect(Kind::Bool, declared);
    add(Kind::Bool, value);
  }
  void read(int64_t value, const Type &declared) {
    if (expect(Kind::Int, declared).kind == Kind::Float)
      return read(static_cast<double>(value), declared);
    addNumber(signature, Kind::Int, value);
  }
  void read(double value, const Type &declared) {
    expect(Kind::Float, declared);
    addNumber(signature, Kind::Float, std::bit_cast<int64_t>(value));
  }
  void read(const std::string &value, const Type &declared) {
    expect(Kind::String, declared);
    addString(signature, value);
  }
  void read(const List &list, const Type &declared) { readItems(Kind::List, list.items, declared); }
  void read(const Tuple &tuple, const Type &declared) {
    readItems(Kind::Tuple, tuple.items, declared);
  }
  void read(const Dict &dict, const Type &declared) {
    const Type &type = expect(Kind::Dict, declared);
    add(Kind::Dict, 2 * std::ssize(dict.keys));
    for (size_t i = 0; i < dict.keys.size(); ++i) {
      read(dict.keys[i], elementOf(type, 0));
      read(dict.values.at(i), elementOf(type, 1));
    }
  }

  void readItems(Kind given, const std::vector<Datum> &items, const Type &declared) {
    const Type &type = expect(given, declared);
    if (type.kind == Kind::Tuple && type.elements.size() != items.size())
      fail("input '{}' must be {}, but it has {} items", parameter.name, parameter.type.str(),
           items.size());
    add(type.kind == Kind::List || type.kind == Kind::Tuple ? type.kind : given, std::ssize(items));
    for (size_t i = 0; i < items.size(); ++i)
      read(items[i], elementOf(type, type.kind == Kind::List ? 0 : i));
  }

  static const Type &elementOf(const Type &type, size_t position) {
    static const Type any;
    return position < type.elements.size() ? type.elements[position] : any;
  }

  Signature &signature;
  const Argument &parameter;
};

template <typename Given>
void readAll(Signature &signature, std::span<const Argument> parameters,
             std::span<const Given> arguments) {
  signature.clear();
  if (arguments.size() > parameters.size() ||
      !std::ranges::all_of(parameters.subspan(arguments.size()),
                           [](const Argument &p) { return p.defaultValue.has_value(); })) {
    std::string names;
    for (const Argument &parameter : parameters)
      names += (names.empty() ? "" : ", ") + parameter.name;
    fail("expected {} input{} ({}), but got {}", parameters.size(),
         parameters.size() == 1 ? "" : "s", names, arguments.size());
  }
  for (size_t i = 0; i < parameters.size(); ++i) {
    Reader reader(signature, parameters[i]);
    if (i < arguments.size())
      reader.read(arguments[i], parameters[i].type);
    else
      reader.read(*parameters[i].defaultValue, parameters[i].type);
  }
}

/// Reads back what Reader wrote.
class Decoder {
public:
  Decoder(const Signature &signature, const std::vector<bool> &symbolic)
      : signature(signature), symbolic(symbolic) {}

  bool done() const { return tokens == signature.form.size(); }

  Pattern pattern() {
    Pattern result{{static_cast<Kind>(token())}};
    int64_t detail = token();
    switch (result.type.kind) {
    case Kind::Tensor:
      result = tensor(static_cast<DType>(detail));
      break;
    case Kind::Int:
    case Kind::Float:
      result.number = number(Variable::Kind::Signed);
      break;
    case Kind::Bool:
      result.constant = detail != 0;
      break;
    case Kind::String: {
      std::string text(detail, '\0');
      std::ranges::generate(text, [&] { return static_cast<char>(token()); });
      result.constant = text;
      break;
    }
    default:
      while (std::ssize(result.items) < detail)
        result.items.push_back(pattern());
    }
    return result;
  }

private:
  int64_t token() { return signature.form[tokens++]; }

  Index number(Variable::Kind kind) {
    size_t position = numbers++;
    return symbolic[position] ? Index(Variable{kind, static_cast<int>(position)})
                              : signature.numbers[position];
  }

  Pattern shownTensor(DType dtype, int64_t rank) {
    Dims sizes = Dims::zeros(rank);
    std::ranges::generate(sizes, [&] { return token(); });
    Tensor elements = Tensor::empty(dtype, sizes);
    Pattern result{Type::of(elements)};
    if (!showsNumbers(elements))
      result.constant = elements;
    for (int64_t i = 0; i < elements.numel(); ++i)
      if (showsNumbers(elements))
        result.items.push_back({{Kind::Int}, number(Variable::Kind::Signed)});
      else
        elements.set(i, Scalar::load(&signature.form[tokens++], dtype));
    return result;
  }

  Pattern tensor(DType dtype) {
    Type type = Type::tensor(dtype, {});
    int64_t rank = token();
    int64_t form = token();
    if (form == Shown)
      return shownTensor(dtype, rank);
    if (form == Strided)
      type.strides.emplace();
    for (int64_t dim = 0; dim < rank; ++dim) {
      type.sizes->push_back(number(Variable::Kind::Size));
      if (type.strides)
        type.strides->push_back(number(Variable::Kind::Signed));
    }
    return {type};
  }

  const Signature &signature;
  const std::vector<bool> &symbolic;
  size_t tokens = 0;
  size_t numbers = 0;
};

} // namespace

void Signature::clear() {
  form.clear();
  numbers.clear();
  addresses.clear();
  tensors.clear();
  objects.clear();
  shown = 0;
}

void Signature::add(const Abstract &value, Open open, size_t depth) {
  if (value.is<Index>())
    return addNumber(*this, Kind::Int, value.get<Index>().constant());
  if (value.is<double>())
    return addNumber(*this, Kind::Float, std::bit_cast<int64_t>(value.get<double>()));
  if (value.is<bool>())
    return addToken(*this, Kind::Bool, value.get<bool>());
  if (value.is<std::string>())
    return addString(*this, value.get<std::string>());
  if (value.is<None>())
    return addToken(*this, Kind::None, 0);
  objects.push_back(&value);
  if (value.is<LiveTensor>()) {
    bool isShown = addresses.size() < mostShown && (shown >> addresses.size() & 1) != 0 &&
                   (!showsOnlyNumbers || showsNumbers(*value.get<LiveTensor>()));
    return (isShown ? addShownTensor : addTensor)(*this, *value.get<LiveTensor>());
  }
  // Objects may hold one another, so the depth is limited.
  constexpr size_t deepest = 8;
  const auto *container = std::get_if<Container>(&value);
  bool grows = value.isContainer(Kind::List) || value.isContainer(Kind::Dict);
  if (!container || depth == deepest ||
      (grows && open <= (container->items->varies ? Open::Steady : Open::None)))
    return addToken(*this, Kind::Any, 0);
  addToken(*this, container->kind, std::ssize(container->items->values));
  for (const Abstract &item : container->items->values)
    add(item, open, depth + 1);
}

void Signature::read(std::span<const Argument> parameters, std::span<const Datum> arguments) {
  readAll(*this, parameters, arguments);
}

void Signature::read(std::span<const Argument> parameters, std::span<const Tensor> arguments) {
  readAll(*this, parameters, arguments);
}

std::vector<Pattern> Signature::patterns(const std::vector<bool> &symbolic) const {
  std::vector<Pattern> result;
  for (Decoder decoder(*this, symbolic); !decoder.done();)
    result.push_back(decoder.pattern());
  return result;
}

Datum instantiate(const Pattern &pattern, std::span<const int64_t> symbols, Tensor *&tensors) {
  std::vector<Datum> items;
  items.reserve(pattern.items.size());
  for (const Pattern &item : pattern.items)
    items.push_back(instantiate(item, symbols, tensors));
  switch (pattern.type.kind) {
  case Kind::Tensor:
    return std::move(*tensors++);
  case Kind::Int:
    return pattern.number.evaluate(symbols);
  case Kind::Float:
    return std::bit_cast<double>(pattern.number.evaluate(symbols));
  case Kind::List:
  case Kind::Tuple:
  case Kind::Dict:
  case Kind::Class:
    return containerDatum(pattern.type.kind, std::move(items));
  default:
    return pattern.constant;
  }
}

} // namespace fusejit
