#pragma once

#include "fusejit/Ops/Native.h"
#include "fusejit/Ops/Schema.h"

#include <functional>
#include <set>
#include <unordered_map>
#include <utility>

namespace fusejit {

/// How an argument becomes a parameter of an op's definition. An Index stays symbolic, while an
/// int64_t or a double pins the symbols that it is made of. Numbers convert to Expr.
template <typename T>
struct FromAbstract {
  static T convert(const Abstract &argument, Builder &builder);
};

template <typename T>
struct FromAbstract<std::optional<T>> {
  static std::optional<T> convert(const Abstract &argument, Builder &builder) {
    if (argument.is<None>())
      return std::nullopt;
    return FromAbstract<T>::convert(argument, builder);
  }
};

template <typename T>
struct FromAbstract<std::vector<T>> {
  static std::vector<T> convert(const Abstract &argument, Builder &builder) {
    if (!argument.isSequence())
      return {FromAbstract<T>::convert(argument, builder)};
    std::vector<T> items;
    for (const Abstract &item : argument.items())
      items.push_back(FromAbstract<T>::convert(item, builder));
    return items;
  }
};

#define FUSEJIT_CONVERSION(T)                                                                      \
  template <>                                                                                      \
  T FromAbstract<T>::convert(const Abstract &argument, Builder &builder);
FUSEJIT_CONVERSION(Abstract)
FUSEJIT_CONVERSION(Expr)
FUSEJIT_CONVERSION(Index)
FUSEJIT_CONVERSION(int64_t)
FUSEJIT_CONVERSION(double)
FUSEJIT_CONVERSION(bool)
FUSEJIT_CONVERSION(DType)
FUSEJIT_CONVERSION(std::string)
#undef FUSEJIT_CONVERSION

/// What a native op becomes in a plan: primitives after all, a step with results of these types, or
/// by default nothing, because elements decide its sizes. It then runs between plans.
struct Planned {
  Planned() = default;
  Planned(Abstract built) : built(std::move(built)) {}
  Planned(Expr built) : built(built) {}
  Planned(Type result) : results{std::move(result)} {}
  Planned(std::vector<Type> results) : results(std::move(results)) {}

  std::optional<Abstract> built;
  std::vector<Type> results;
};

/// Every op that fusejit knows.
class OpRegistry {
  template <typename Result>
  using Adapted = std::function<Result(Builder &, std::span<const Abstract>)>;
  using Definition = Adapted<Abstract>;
  struct Overload {
    Schema schema;
    Definition definition;
    LayoutRule layout;
    /// A native op has these in place of a definition.
    Adapted<Planned> plan;
    NativeBody native;
    /// Its position among those of its name.
    size_t number;
  };
  struct Family {
    std::string_view name;
    bool pointwise;
    std::set<std::string> ops;
  };

public:
  /// An overload, with its arguments in order.
  struct Call {
    const Overload *overload;
    std::vector<Abstract> arguments;
    bool inPlace;

    const Schema &schema() const { return overload->schema; }
    Abstract run(Builder &builder) const;
    bool isNative() const { return overload->native != nullptr; }
    /// Runs a native op between plans. `given` holds the values of the arguments.
    Abstract runNative(NativeCall &call, std::span<const Datum> given) const;

  private:
    Abstract planNative(Builder &builder) const;
  };

  /// What a call may do, for analyses that know types only roughly: as Tensor, List for any
  /// container, Int for anything immutable, or Any.
  struct Effects {
    /// Which arguments the result may be, view or hold, and a written container may come to hold.
    enum class Aliases : uint8_t { None, First, All };
    Aliases aliases = Aliases::None;
    /// Whether the result may also view the tensor in a list of one.
    bool viewsLoneOperand = false;
    Type::Kind result = Type::Kind::Any;
    /// What it writes in its first argument: a Tensor's elements, a List's items, or Any of those.
    std::optional<Type::Kind> writes;
  };
  static const OpRegistry &builtin();

  /// `body` builds the op from primitives. Its parameters are an optional `Builder &` and then the
  /// schema's arguments, as far as it needs them; a last `std::span<const Abstract>` takes the
  /// rest. Overloads are tried in the order of definition. The in-place form, such as aten::add_,
  /// follows from the definition.
  template <typename Body>
  void define(std::string_view schema, Body body) {
    add(schema).definition = adapt<Abstract>(std::function(std::move(body)));
  }
  /// `plan` is like the body of define(), but gives a Planned. `body` takes a `NativeCall &` and
  /// then the schema's arguments. It checks them itself, since `plan` may not have seen them.
  template <typename Plan, typename Body>
  void defineNative(std::string_view schema, Plan plan, Body body) {
    Overload &overload = add(schema);
    overload.plan = adapt<Planned>(std::function(std::move(plan)));
    overload.native = adaptNative(std::function(std::move(body)));
  }
  /// A native op whose sizes depend on elements.
  template <typename Body>
  void defineNative(std::string_view schema, Body body) {
    defineNative(schema, [] { return Planned(); }, std::move(body));
  }

  /// Gives `name` the overloads of `original` on tensors. If it `copies`, they make no views.
  void defineSynonym(const std::string &name, const std::string &original, bool copies);

  /// Whether the op's result depends on the strides of an argument.
  bool readsStrides(std::string_view kind) const;
  bool knows(std::string_view kind) const;
  /// Every op by its family, as a Markdown table.
  std::string table() const;
  const NativeBody &nativeBody(const std::string &kind, size_t overload) const;
  Effects effectsOf(std::string_view kind, std::span<const Type::Kind> positional) const;
  /// An Error if no overload takes these arguments. `keywords` names the trailing ones.
  Call resolve(std::string_view kind, std::span<const Abstract> arguments,
               std::span<const std::string> keywords) const;

private:
  /// A `pointwise` op lays its result out like its operands.
  void addFamily(std::string_view name, void (*define)(OpRegistry &), bool pointwise = false);
  Overload &add(std::string_view schema);
  Overload &add(Overload overload);

  static Abstract toAbstract(Abstract result) { return result; }
  template <typename T>
  static Abstract toAbstract(const std::vector<T> &items) {
    return Abstract::container(Type::Kind::List, {items.begin(), items.end()});
  }

  template <typename Parameter>
  static decltype(auto) take(Builder &builder, std::span<const Abstract> &rest) {
    if constexpr (std::is_same_v<Parameter, Builder &>)
      return (builder);
    else if constexpr (std::is_same_v<Parameter, std::span<const Abstract>>)
      return Parameter(rest);
    else
      return FromAbstract<std::remove_cvref_t<Parameter>>::convert(
          std::exchange(rest, rest.subspan(1)).front(), builder);
  }

  template <typename Wanted, typename Result, typename... Parameters>
  static Adapted<Wanted> adapt(std::function<Result(Parameters...)> body) {
    return [body = std::move(body)]([[maybe_unused]] Builder &builder,
                                    [[maybe_unused]] std::span<const Abstract> rest) {
      // Braces fix the order in which the arguments are taken.
      std::tuple<decltype(take<Parameters>(builder, rest))...> converted{
          take<Parameters>(builder, rest)...};
      if constexpr (std::is_same_v<Wanted, Abstract>)
        return toAbstract(std::apply(body, std::move(converted)));
      else
        return Wanted(std::apply(body, std::move(converted)));
    };
  }

  /// Lets a view of a name be looked up, as each op that runs between plans is.
  struct NameHash : std::hash<std::string_view> {
    using is_transparent = void; // NOLINT(readability-identifier-naming)
  };
  std::unordered_map<std::string, std::vector<Overload>, NameHash, std::equal_to<>> overloads;
  std::vector<Family> families;
};

} // namespace fusejit
