#include "Inputs.h"

#include "ParseNumber.h"
#include "RandomTensor.h"
#include "fusejit/Support/Check.h"
#include "fusejit/Support/JsonDocument.h"
#include "fusejit/Support/TensorFile.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>

namespace fusejit::cli {

const char *const inputsHelp = R"(Inputs follow MODEL, by position or as NAME=INPUT:
  x.npy                  a tensor
  x.safetensors          its only tensor, or each tensor for the input of that name
  x.safetensors:KEY      one of its tensors
  float32[1,128]         a random tensor: standard normal floats, or else zeros and ones
  int64[1,16]:0..1000    a random tensor, uniform from 0 up to but not including 1000
  3  0.5  True  None     a literal, or any JSON: [1,2]  '"text"'
With no inputs, tensors are drawn at random in the shapes that MODEL records.)";

namespace {

using Json = nlohmann::ordered_json;

constexpr std::string_view safetensorsSuffix = ".safetensors";

Datum fromJson(const Json &json) {
  if (json.is_null())
    return None();
  if (json.is_boolean())
    return json.get<bool>();
  if (json.is_number_float())
    return json.get<double>();
  if (json.is_number_unsigned() && !std::in_range<int64_t>(json.get<uint64_t>()))
    fail("the integer does not fit 64 bits");
  if (json.is_number())
    return json.get<int64_t>();
  if (json.is_string())
    return json.get<std::string>();
  std::vector<Datum> values;
  for (const Json &value : json)
    values.push_back(fromJson(value));
  if (json.is_array())
    return List{std::move(values)};
  std::vector<Datum> keys;
  for (const auto &item : json.items())
    keys.emplace_back(item.key());
  return Dict{std::move(keys), std::move(values)};
}

Datum parseLiteral(std::string_view text) {
  if (text == "None")
    return None();
  if (text == "True" || text == "False")
    return text == "True";
  checkJsonNesting(text);
  if (Json json = Json::parse(text, nullptr, /*allow_exceptions=*/false); !json.is_discarded())
    return fromJson(json);
  // JSON lacks inf, nan and forms such as 1. and .5
  if (std::optional<double> number = parseNumber<double>(text))
    return *number;
  if (text.starts_with('-'))
    fail("unknown option");
  fail(
      "expected a .npy or .safetensors file, a random tensor such as float32[1,128], or a literal");
}

template <typename Item>
std::string listNames(std::span<const Item> items, std::string Item::*name) {
  std::vector<std::string> names;
  for (const Item &item : items)
    names.push_back("'" + item.*name + "'");
  return names.empty() ? "none" : fmt::format("{}", fmt::join(names, ", "));
}

Tensor onlyTensor(std::string_view path, std::span<const NamedTensor> tensors) {
  if (tensors.size() != 1)
    fail("{}: pick a tensor with {}:KEY; it has {}", path, path,
         listNames(tensors, &NamedTensor::first));
  return tensors.front().second;
}

Tensor readKey(std::string_view path, std::string_view key) {
  std::vector<NamedTensor> tensors = readSafetensors(path);
  auto found = std::ranges::find(tensors, key, &NamedTensor::first);
  if (found == tensors.end())
    fail("{}: no tensor is named '{}'; it has {}", path, key,
         listNames<NamedTensor>(tensors, &NamedTensor::first));
  return found->second;
}

/// Assigns values to parameters. One without a name takes the first position that is still free.
class InputBinder {
public:
  InputBinder(std::span<const Parameter> parameters, uint64_t seed)
      : parameters(parameters), generator(seed) {}

  void add(std::string_view argument) {
    size_t equals = argument.find('=');
    std::optional<size_t> named =
        equals == std::string_view::npos ? std::nullopt : positionOf(argument.substr(0, equals));
    if (named)
      bind(*named, makeValue(argument.substr(equals + 1)));
    else if (argument.ends_with(safetensorsSuffix))
      addByName(argument);
    else if (size_t next = firstFreePosition();
             next < parameters.size() && parameters[next].needsName)
      fail("input '{0}' was exported as a keyword; pass it as {0}=INPUT", parameters[next].name);
    else
      bind(next, makeValue(argument));
  }

  void addRecordedShapes() {
    for (const Parameter &parameter : parameters) {
      if (!parameter.dtype || !parameter.sizes)
        fail("the model records no shape for input '{}' ({}); give the inputs as files, literals "
             "or random tensors such as float32[1,128]",
             parameter.name, parameter.type);
      bind(firstFreePosition(), randomTensor({*parameter.dtype, *parameter.sizes}, generator));
    }
  }

  /// Too few or too many inputs are for the module to judge; a gap cannot be passed on.
  std::vector<Datum> finish() const {
    if (size_t gap = firstFreePosition(); gap < bound.size())
      fail("input '{}' is missing", parameters[gap].name);
    std::vector<Datum> inputs;
    inputs.reserve(bound.size());
    for (const auto &[position, value] : bound)
      inputs.push_back(value);
    return inputs;
  }

private:
  Datum makeValue(std::string_view text) {
    if (text.ends_with(".npy"))
      return readNpy(text);
    if (text.ends_with(safetensorsSuffix))
      return onlyTensor(text, readSafetensors(text));
    if (size_t suffix = text.find(fmt::format("{}:", safetensorsSuffix));
        suffix != std::string_view::npos) {
      size_t colon = suffix + safetensorsSuffix.size();
      return readKey(text.substr(0, colon), text.substr(colon + 1));
    }
    return withPlace(text, [&]() -> Datum {
      if (std::optional<TensorSpec> spec = parseTensorSpec(text))
        return randomTensor(*spec, generator);
      return parseLiteral(text);
    });
  }

  void addByName(std::string_view path) {
    for (std::vector<NamedTensor> tensors = readSafetensors(path);
         const auto &[name, tensor] : tensors) {
      std::optional<size_t> position = positionOf(name);
      if (!position && tensors.size() > 1)
        fail("{}: the model has no input '{}'; its inputs are {}", path, name,
             listNames(parameters, &Parameter::name));
      bind(position.value_or(firstFreePosition()), tensor);
    }
  }

  void bind(size_t position, Datum value) {
    if (!bound.emplace(position, std::move(value)).second)
      fail("input '{}' is given twice", parameters[position].name);
  }

  std::optional<size_t> positionOf(std::string_view name) const {
    auto found = std::ranges::find(parameters, name, &Parameter::name);
    return found == parameters.end() ? std::nullopt
                                     : std::optional<size_t>(found - parameters.begin());
  }

  size_t firstFreePosition() const {
    size_t position = 0;
    while (bound.contains(position))
      ++position;
    return position;
  }

  std::span<const Parameter> parameters;
  std::mt19937_64 generator;
  std::map<size_t, Datum> bound;
};

} // namespace

std::vector<Datum> makeInputs(std::span<const std::string> arguments,
                              std::span<const Parameter> parameters, uint64_t seed) {
  InputBinder binder(parameters, seed);
  if (arguments.empty())
    binder.addRecordedShapes();
  for (const std::string &argument : arguments)
    binder.add(argument);
  return binder.finish();
}

} // namespace fusejit::cli
