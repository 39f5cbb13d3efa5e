#include "Pickle.h"

#include "../Budget.h"
#include "fusejit/Support/Check.h"

#include <algorithm>
#include <bit>
#include <unordered_map>

namespace fusejit::torchscript {
namespace {

using Kind = PickleValue::Kind;

/// One byte of a pickle can create a value, so their number is limited too.
constexpr size_t maxValues = 1 << 22;

enum class Opcode : uint8_t {
  Mark = '(',
  EmptyTuple = ')',
  Stop = '.',
  Float = 'G',
  Int4 = 'J',
  Int1 = 'K',
  Int2 = 'M',
  None = 'N',
  PersistentId = 'Q',
  Reduce = 'R',
  String = 'X',
  EmptyList = ']',
  Append = 'a',
  Build = 'b',
  Global = 'c',
  Appends = 'e',
  Get1 = 'h',
  Get4 = 'j',
  Put1 = 'q',
  Put4 = 'r',
  SetItem = 's',
  Tuple = 't',
  SetItems = 'u',
  EmptyDict = '}',
  Protocol = 0x80,
  NewObject = 0x81,
  Tuple1 = 0x85,
  Tuple2 = 0x86,
  Tuple3 = 0x87,
  True = 0x88,
  False = 0x89,
  Long = 0x8a,
};

constexpr std::string_view rebuildTensor = "torch._utils._rebuild_tensor_v2";
constexpr std::string_view orderedDict = "collections.OrderedDict";

/// Each of these only gives a type to its first argument.
bool isWrapper(std::string_view name) {
  constexpr std::string_view wrappers[] = {"torch.device",
                                           "torch.jit._pickle.build_boollist",
                                           "torch.jit._pickle.build_doublelist",
                                           "torch.jit._pickle.build_intlist",
                                           "torch.jit._pickle.build_tensorlist",
                                           "torch.jit._pickle.restore_type_tag"};
  return std::ranges::find(wrappers, name) != std::end(wrappers);
}

bool isScriptClass(std::string_view name) { return name.starts_with("__torch__."); }

void checkAllowed(std::string_view name) {
  if (name == "torch._utils._rebuild_qtensor" ||
      name.starts_with("__torch__.torch.classes.quantized."))
    fail("quantised models are not supported");
  if (name.starts_with("__torch__.torch.classes."))
    fail("the C++ class '{}' is not supported", name);
  if (name == "torch._utils._rebuild_sparse_tensor")
    fail("sparse tensors are not supported");
  if (name != rebuildTensor && name != orderedDict && !isWrapper(name) && !isScriptClass(name) &&
      !(name.starts_with("torch.") && name.ends_with("Storage")))
    fail("the pickle refers to '{}', which is not on the list of what a model may hold", name);
}

class Unpickler {
public:
  Unpickler(std::string_view bytes, std::deque<PickleValue> &values)
      : unread(bytes), values(values) {}

  const PickleValue *run() {
    for (Opcode opcode; (opcode = static_cast<Opcode>(readUnsigned(1))) != Opcode::Stop;)
      step(opcode);
    return pop();
  }

private:
  using Items = std::vector<PickleValue *>;

  std::string_view readBytes(size_t count) {
    if (count > unread.size())
      fail("the pickle is truncated");
    std::string_view bytes = unread.substr(0, count);
    unread.remove_prefix(count);
    return bytes;
  }

  std::string_view readLine() {
    std::string_view line = readBytes(unread.find('\n'));
    readBytes(1);
    return line;
  }

  uint64_t readUnsigned(size_t width) {
    std::string_view bytes = readBytes(width);
    uint64_t value = 0;
    for (size_t index = 0; index < width; ++index)
      value |= uint64_t{static_cast<uint8_t>(bytes[index])} << (8 * index);
    return value;
  }

  int64_t readSigned(size_t width) {
    if (width > sizeof(int64_t))
      fail("the pickle holds an integer of more than 64 bits");
    size_t padding = 64 - (8 * width);
    return width == 0 ? 0 : static_cast<int64_t>(readUnsigned(width) << padding) >> padding;
  }

  void push(PickleValue value) {
    if (values.size() == maxValues)
      fail("the pickle holds more than the limit of {} values", maxValues);
    stack.push_back(&values.emplace_back(std::move(value)));
  }

  void pushInteger(Kind kind, int64_t integer) { push({.kind = kind, .integer = integer}); }
  void pushItems(Kind kind, Items items) { push({.kind = kind, .items = std::move(items)}); }

  PickleValue &top() const {
    if (stack.empty())
      fail("the pickle reads from an empty stack");
    return *stack.back();
  }

  PickleValue *pop() {
    PickleValue *value = &top();
    stack.pop_back();
    return value;
  }

  Items popLast(size_t count) {
    if (count > stack.size())
      fail("the pickle reads from an empty stack");
    Items items(stack.end() - static_cast<ptrdiff_t>(count), stack.end());
    stack.resize(stack.size() - count);
    return items;
  }

  Items popToMark() {
    if (marks.empty() || marks.back() > stack.size())
      fail("the pickle lacks a mark");
    size_t count = stack.size() - marks.back();
    marks.pop_back();
    return popLast(count);
  }

  void extendTop(Kind kind, const Items &items) {
    top().as(kind);
    if (kind == Kind::Dict && items.size() % 2 != 0)
      fail("the pickle holds a key without a value");
    top().items.append_range(items);
  }

  void recall(uint64_t slot) {
    auto found = memo.find(slot);
    if (found == memo.end())
      fail("the pickle recalls a value that it never stored");
    // Each use may copy its text or go through its items.
    recalled.spend(found->second->text.size() + found->second->items.size());
    stack.push_back(found->second);
  }

  void pushGlobal() {
    std::string name(readLine());
    name += '.';
    name += readLine();
    checkAllowed(name);
    push({.kind = Kind::Global, .text = std::move(name)});
  }

  /// Takes a tuple whose items are copied, so its length is limited.
  Items popArguments() {
    constexpr size_t maxArguments = 8;
    const Items &arguments = pop()->as(Kind::Tuple).items;
    if (arguments.size() > maxArguments)
      fail("the pickle passes too many arguments");
    return arguments;
  }

  void reduce() {
    // An enum's class is applied to the member's value, which is not in a tuple.
    if (top().kind != Kind::Tuple) {
      PickleValue *value = pop();
      if (!isScriptClass(pop()->as(Kind::Global).text))
        fail("the pickle passes arguments that are not a tuple");
      return stack.push_back(value);
    }
    Items arguments = popArguments();
    const std::string &name = pop()->as(Kind::Global).text;
    if (name == rebuildTensor)
      pushItems(Kind::Tensor, std::move(arguments));
    else if (name == orderedDict && arguments.empty())
      push({Kind::Dict});
    else if (isWrapper(name) && !arguments.empty())
      stack.push_back(arguments.front());
    else
      fail("the pickle calls '{}' in a way that torch.jit.save does not", name);
  }

  void pushObject() {
    popArguments();
    const std::string &name = pop()->as(Kind::Global).text;
    if (!isScriptClass(name))
      fail("the pickle creates a '{}', which is not a TorchScript class", name);
    push({.kind = Kind::Object, .text = name});
  }

  void step(Opcode opcode) {
    switch (opcode) {
    case Opcode::Protocol:
      readBytes(1);
      return;
    case Opcode::Mark:
      return marks.push_back(stack.size());
    case Opcode::None:
      return push({});
    case Opcode::True:
    case Opcode::False:
      return pushInteger(Kind::Bool, opcode == Opcode::True);
    case Opcode::Int1:
      return pushInteger(Kind::Int, static_cast<int64_t>(readUnsigned(1)));
    case Opcode::Int2:
      return pushInteger(Kind::Int, static_cast<int64_t>(readUnsigned(2)));
    case Opcode::Int4:
      return pushInteger(Kind::Int, readSigned(4));
    case Opcode::Long:
      return pushInteger(Kind::Int, readSigned(readUnsigned(1)));
    case Opcode::Float:
      return push(
          {.kind = Kind::Float, .real = std::bit_cast<double>(std::byteswap(readUnsigned(8)))});
    case Opcode::String:
      return push({.kind = Kind::String, .text = std::string(readBytes(readUnsigned(4)))});
    case Opcode::EmptyTuple:
      return push({Kind::Tuple});
    case Opcode::Tuple1:
      return pushItems(Kind::Tuple, popLast(1));
    case Opcode::Tuple2:
      return pushItems(Kind::Tuple, popLast(2));
    case Opcode::Tuple3:
      return pushItems(Kind::Tuple, popLast(3));
    case Opcode::Tuple:
      return pushItems(Kind::Tuple, popToMark());
    case Opcode::EmptyList:
      return push({Kind::List});
    case Opcode::Append:
      return extendTop(Kind::List, popLast(1));
    case Opcode::Appends:
      return extendTop(Kind::List, popToMark());
    case Opcode::EmptyDict:
      return push({Kind::Dict});
    case Opcode::SetItem:
      return extendTop(Kind::Dict, popLast(2));
    case Opcode::SetItems:
      return extendTop(Kind::Dict, popToMark());
    case Opcode::Put1:
    case Opcode::Put4:
      memo[readUnsigned(opcode == Opcode::Put1 ? 1 : 4)] = &top();
      return;
    case Opcode::Get1:
    case Opcode::Get4:
      return recall(readUnsigned(opcode == Opcode::Get1 ? 1 : 4));
    case Opcode::Global:
      return pushGlobal();
    case Opcode::Reduce:
      return reduce();
    case Opcode::NewObject:
      return pushObject();
    case Opcode::Build:
      return extendTop(Kind::Object, popLast(1));
    case Opcode::PersistentId:
      return pushItems(Kind::Storage, popArguments());
    default:
      fail("the pickle uses the opcode {:#04x}, which torch.jit.save does not write",
           static_cast<int>(opcode));
    }
  }

  std::string_view unread;
  std::deque<PickleValue> &values;
  std::vector<PickleValue *> stack;
  std::vector<size_t> marks;
  std::unordered_map<uint64_t, PickleValue *> memo;
  Budget recalled{"the pickle"};
};

std::string_view describe(Kind kind) {
  constexpr std::string_view names[] = {"None",     "a bool",    "an int",   "a float",
                                        "a string", "a list",    "a tuple",  "a dict",
                                        "a class",  "a storage", "a tensor", "an object"};
  return names[static_cast<size_t>(kind)];
}

} // namespace

const PickleValue &PickleValue::as(Kind expected) const {
  if (kind != expected)
    fail("the pickle holds {} in place of {}", describe(kind), describe(expected));
  return *this;
}

const PickleValue &PickleValue::item(size_t index, Kind expected) const {
  if (index >= items.size())
    fail("{} in the pickle lacks {}", describe(kind), describe(expected));
  return items[index]->as(expected);
}

Pickle::Pickle(std::string_view bytes) : result(Unpickler(bytes, values).run()) {}

} // namespace fusejit::torchscript
