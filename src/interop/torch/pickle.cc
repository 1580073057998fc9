#include "src/interop/torch/pickle.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "src/core/status.h"
#include "src/format/limits.h"

namespace ndwire::pickle {
namespace {

constexpr uint64_t kMaxValues = uint64_t{1} << 24;
constexpr uint64_t kMaxIntegerBytes = 1024;
constexpr uint64_t kMaxNameBytes = 1024;

// As Python's pickletools names them.
enum Opcode : uint8_t {
  // clang-format off
  kMark = '(', kStop = '.', kPop = '0', kPopMark = '1', kDup = '2',
  kProto = 0x80, kFrame = 0x95,
  kNone = 'N', kNewTrue = 0x88, kNewFalse = 0x89, kBinFloat = 'G',
  kInt = 'I', kBinInt = 'J', kBinInt1 = 'K', kBinInt2 = 'M', kLong1 = 0x8A,
  kLong4 = 0x8B,
  kBinString = 'T', kShortBinString = 'U', kBinUnicode = 'X',
  kShortBinUnicode = 0x8C, kBinUnicode8 = 0x8D,
  kBinBytes = 'B', kShortBinBytes = 'C', kBinBytes8 = 0x8E, kByteArray8 = 0x96,
  kReadOnlyBuffer = 0x98,
  kEmptyTuple = ')', kTuple = 't', kTuple1 = 0x85, kTuple2 = 0x86,
  kTuple3 = 0x87,
  kEmptyList = ']', kAppend = 'a', kAppends = 'e',
  kEmptyDict = '}', kSetItem = 's', kSetItems = 'u',
  kEmptySet = 0x8F, kAddItems = 0x90, kFrozenSet = 0x91,
  kBinGet = 'h', kLongBinGet = 'j', kBinPut = 'q', kLongBinPut = 'r',
  kMemoize = 0x94,
  kGlobal = 'c', kStackGlobal = 0x93, kReduce = 'R', kNewObj = 0x81,
  kNewObjEx = 0x92, kBuild = 'b', kBinPersId = 'Q',
  // clang-format on
};

// The bytes of the number that follows an opcode.
size_t OperandSize(uint8_t opcode) {
  switch (opcode) {
      // clang-format off
    case kProto: case kBinInt1: case kLong1: case kShortBinString:
    case kShortBinUnicode: case kShortBinBytes: case kBinGet: case kBinPut:
      return 1;
    case kBinInt2:
      return 2;
    case kBinInt: case kLong4: case kBinString: case kBinUnicode:
    case kBinBytes: case kLongBinGet: case kLongBinPut:
      return 4;
    case kFrame: case kBinFloat: case kBinUnicode8: case kBinBytes8:
    case kByteArray8:
      return 8;
    // clang-format on
    default:
      return 0;
  }
}

// Of a little-endian integer in two's complement.
std::string Decimal(std::string bytes) {
  const bool negative = !bytes.empty() && (bytes.back() & 0x80) != 0;
  unsigned carry = 1;
  for (size_t i = 0; negative && i < bytes.size(); ++i, carry >>= 8) {
    carry += static_cast<uint8_t>(~bytes[i]);
    bytes[i] = static_cast<char>(carry);
  }
  std::string digits;
  do {
    unsigned rest = 0;
    for (size_t i = bytes.size(); i-- > 0; rest %= 10) {
      rest = rest << 8 | static_cast<uint8_t>(bytes[i]);
      bytes[i] = static_cast<char>(rest / 10);
    }
    digits += static_cast<char>('0' + rest);
    bytes.resize(bytes.find_last_not_of('\0') + 1);
  } while (!bytes.empty());
  if (negative) digits += '-';
  std::ranges::reverse(digits);
  return digits;
}

class Machine {
 public:
  Machine(Window& window, uint64_t& offset, Pickle& pickle)
      : window_(window), offset_(offset), pickle_(pickle) {}

  absl::Status Run() {
    while (pickle_.root == nullptr) {
      const uint64_t start = offset_;
      absl::Status status = Step();
      if (status.ok()) {
        status = CheckLimit("the number of values",
                            pickle_.values.size() + stack_.size(), kMaxValues);
      }
      if (!status.ok()) {
        return Annotate(status, absl::StrCat("byte ", start, " of the pickle"));
      }
    }
    return absl::OkStatus();
  }

 private:
  absl::Status Step() {
    NDWIRE_ASSIGN_OR_RETURN(const auto code, window_.View(offset_++, 1));
    const auto opcode = static_cast<uint8_t>(code[0]);
    uint64_t operand = 0;
    if (const size_t size = OperandSize(opcode); size > 0) {
      NDWIRE_ASSIGN_OR_RETURN(const auto bytes, window_.View(offset_, size));
      offset_ += size;
      for (size_t i = 0; i < size; ++i) {
        const size_t place = opcode == kBinFloat ? size - 1 - i : i;
        operand |= static_cast<uint64_t>(bytes[i]) << 8 * place;
      }
    }
    return Execute(opcode, operand);
  }

  absl::Status Execute(uint8_t opcode, uint64_t operand) {
    const auto number = static_cast<int64_t>(operand);
    switch (opcode) {
        // clang-format off
      case kProto: case kFrame: case kReadOnlyBuffer: return absl::OkStatus();
      case kStop: return Stop();
      case kMark: return Mark();
      case kPop: return Take(1).status();
      case kPopMark: return Take(Marked()).status();
      case kDup: return Duplicate();

      case kNone: return Push({});
      case kNewTrue: return Push({Kind::kBool, 1});
      case kNewFalse: return Push({Kind::kBool, 0});
      case kBinFloat: return Push({Kind::kFloat, number});
      case kBinInt1: case kBinInt2: return Push({Kind::kInteger, number});
      case kBinInt: return Push({Kind::kInteger, static_cast<int32_t>(number)});
      case kInt: return PushTextInteger();
      case kLong1: case kLong4: return PushLong(operand);
      case kBinString: case kShortBinString: case kBinUnicode:
      case kShortBinUnicode: case kBinUnicode8:
        return PushText(Kind::kString, operand);
      case kBinBytes: case kShortBinBytes: case kBinBytes8: case kByteArray8:
        return PushText(Kind::kBytes, operand);

      case kEmptyTuple: return Collect(Kind::kTuple, 0);
      case kTuple1: case kTuple2: case kTuple3:
        return Collect(Kind::kTuple, opcode - kTuple1 + 1);
      case kTuple: return Collect(Kind::kTuple, Marked());
      case kEmptyList: return Collect(Kind::kList, 0);
      case kEmptyDict: return Collect(Kind::kDict, 0);
      case kEmptySet: return Collect(Kind::kSet, 0);
      case kFrozenSet: return Collect(Kind::kSet, Marked());
      case kAppend: return Extend(Kind::kList, 1);
      case kAppends: return Extend(Kind::kList, Marked());
      case kSetItem: return Extend(Kind::kDict, 2);
      case kSetItems: return Extend(Kind::kDict, Marked());
      case kAddItems: return Extend(Kind::kSet, Marked());

      case kBinPut: case kLongBinPut: return Remember(operand);
      case kMemoize: return Remember(memo_.size());
      case kBinGet: case kLongBinGet: return Recall(operand);

      case kGlobal: return PushGlobal();
      case kStackGlobal: return PushStackGlobal();
      case kReduce: case kNewObj: return PushCall(2);
      case kNewObjEx: return PushCall(3);
      case kBuild: return Build();
      case kBinPersId: return PushPersistent();
      // clang-format on
      default:
        return absl::DataLossError(absl::StrFormat(
            "0x%02X is none of the opcodes of pickle protocols 2 to 5 that "
            "hold data",
            opcode));
    }
  }

  static absl::Status Misplaced() {
    return absl::DataLossError("the opcode does not suit the values before it");
  }

  // How many values lie above the last mark.
  size_t Free() const {
    return stack_.size() - (marks_.empty() ? 0 : marks_.back());
  }
  // The same, dropping the mark. Without one, more than Take will give.
  size_t Marked() {
    if (marks_.empty()) return SIZE_MAX;
    const size_t count = Free();
    marks_.pop_back();
    return count;
  }
  absl::Status Mark() {
    marks_.push_back(stack_.size());
    return CheckLimit("the number of marks", marks_.size(), kMaxValues);
  }

  absl::StatusOr<std::vector<const Value*>> Take(size_t count) {
    if (count > Free()) return Misplaced();
    const size_t kept = stack_.size() - count;
    std::vector<const Value*> taken(stack_.data() + kept,
                                    stack_.data() + stack_.size());
    stack_.resize(kept);
    return taken;
  }

  absl::Status Push(Value value) {
    stack_.push_back(&pickle_.values.emplace_back(std::move(value)));
    return absl::OkStatus();
  }

  absl::Status Stop() {
    NDWIRE_ASSIGN_OR_RETURN(const auto taken, Take(1));
    pickle_.root = taken[0];
    return absl::OkStatus();
  }

  absl::Status Duplicate() {
    if (Free() == 0) return Misplaced();
    stack_.push_back(stack_.back());
    return absl::OkStatus();
  }

  absl::StatusOr<std::string> Text(uint64_t size) {
    std::string text;
    NDWIRE_RETURN_IF_ERROR(window_.Append({offset_, size}, text));
    offset_ += size;
    return text;
  }

  absl::StatusOr<std::string> Line() {
    std::string line;
    while (!line.ends_with('\n')) {
      NDWIRE_RETURN_IF_ERROR(window_.Append({offset_++, 1}, line));
      NDWIRE_RETURN_IF_ERROR(
          CheckLimit("the size of a name", line.size(), kMaxNameBytes));
    }
    line.pop_back();
    return line;
  }

  absl::Status PushText(Kind kind, uint64_t size) {
    NDWIRE_ASSIGN_OR_RETURN(std::string text, Text(size));
    return Push({.kind = kind, .text = std::move(text)});
  }

  absl::Status PushLong(uint64_t size) {
    NDWIRE_RETURN_IF_ERROR(
        CheckLimit("the size of an integer", size, kMaxIntegerBytes));
    NDWIRE_ASSIGN_OR_RETURN(std::string bytes, Text(size));
    Value value{.kind = Kind::kInteger, .text = Decimal(std::move(bytes))};
    if (!absl::SimpleAtoi(value.text, &value.integer)) {
      value.kind = Kind::kBigInteger;
    }
    return Push(std::move(value));
  }

  // Python 2 wrote integers of 33 to 64 bits so.
  absl::Status PushTextInteger() {
    NDWIRE_ASSIGN_OR_RETURN(const std::string digits, Line());
    Value value{Kind::kInteger};
    if (absl::SimpleAtoi(digits, &value.integer)) return Push(std::move(value));
    return absl::DataLossError(Quoted(digits) + " is no integer");
  }

  absl::Status Collect(Kind kind, size_t count) {
    NDWIRE_ASSIGN_OR_RETURN(auto items, Take(count));
    return Push({.kind = kind, .items = std::move(items)});
  }

  absl::Status Extend(Kind kind, size_t count) {
    NDWIRE_ASSIGN_OR_RETURN(const auto items, Take(count));
    if (Free() == 0) return Misplaced();
    Value& target = *stack_.back();
    if ((target.kind != kind && target.kind != Kind::kCall) ||
        (kind == Kind::kDict && count % 2 != 0)) {
      return Misplaced();
    }
    target.items.insert(target.items.end(), items.begin(), items.end());
    return absl::OkStatus();
  }

  absl::Status Remember(uint64_t key) {
    if (Free() == 0) return Misplaced();
    memo_[key] = stack_.back();
    return CheckLimit("the number of remembered values", memo_.size(),
                      kMaxValues);
  }

  absl::Status Recall(uint64_t key) {
    const auto found = memo_.find(key);
    if (found == memo_.end()) {
      return absl::DataLossError(
          absl::StrFormat("no value was remembered as number %d", key));
    }
    stack_.push_back(found->second);
    return absl::OkStatus();
  }

  absl::Status PushGlobal(const std::string& module, const std::string& name) {
    NDWIRE_RETURN_IF_ERROR(CheckLimit(
        "the size of a name", module.size() + name.size(), kMaxNameBytes));
    // Protocol 2 keeps to the names of Python 2.
    return Push(
        {.kind = Kind::kGlobal,
         .text = absl::StrCat(module == "__builtin__" ? "builtins" : module,
                              ".", name)});
  }

  absl::Status PushGlobal() {
    NDWIRE_ASSIGN_OR_RETURN(const std::string module, Line());
    NDWIRE_ASSIGN_OR_RETURN(const std::string name, Line());
    return PushGlobal(module, name);
  }

  absl::Status PushStackGlobal() {
    NDWIRE_ASSIGN_OR_RETURN(const auto parts, Take(2));
    return PushGlobal(parts[0]->text, parts[1]->text);
  }

  // A third part holds keyword arguments, which no known call takes.
  absl::Status PushCall(size_t count) {
    NDWIRE_ASSIGN_OR_RETURN(const auto parts, Take(count));
    if (parts[1]->kind != Kind::kTuple) return Misplaced();
    return Push(
        {.kind = Kind::kCall, .callee = parts[0], .arguments = parts[1]});
  }

  absl::Status Build() {
    NDWIRE_ASSIGN_OR_RETURN(const auto state, Take(1));
    if (Free() == 0 || stack_.back()->kind != Kind::kCall) return Misplaced();
    stack_.back()->state = state[0];
    return absl::OkStatus();
  }

  absl::Status PushPersistent() {
    NDWIRE_ASSIGN_OR_RETURN(const auto id, Take(1));
    return Push({.kind = Kind::kPersistent, .arguments = id[0]});
  }

  Window& window_;
  uint64_t& offset_;
  Pickle& pickle_;
  std::vector<Value*> stack_;
  std::vector<size_t> marks_;
  absl::flat_hash_map<uint64_t, Value*> memo_;
};

const Value& Nothing() {
  static const Value* const none = new Value;
  return *none;
}

}  // namespace

const Value& Value::item(size_t index) const {
  return index < items.size() ? *items[index] : Nothing();
}

const Value& Value::argument(size_t index) const {
  return arguments ? arguments->item(index) : Nothing();
}

std::string_view Value::name() const {
  const Value& global = callee ? *callee : *this;
  return global.kind == Kind::kGlobal ? global.text : std::string_view();
}

const Value& Value::Find(std::string_view key) const {
  for (size_t i = 0; kind == Kind::kDict && i < items.size(); i += 2) {
    if (items[i]->text == key) return item(i + 1);
  }
  return Nothing();
}

absl::Status Parse(Window& window, uint64_t& offset, Pickle& pickle) {
  return Machine(window, offset, pickle).Run();
}

}  // namespace ndwire::pickle
