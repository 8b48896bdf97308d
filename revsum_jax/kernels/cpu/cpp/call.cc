#include "call.h"

#include <algorithm>
#include <string>

namespace revsum {
namespace {

std::string describe(std::span<const Index> shape) {
  std::string text;
  for (const Index size : shape) {
    text += text.empty() ? "" : ", ";
    text += size == kAny ? "any" : std::to_string(size);
  }
  return "[" + text + "]";
}

}  // namespace

const Buffer& Call::Buffers::take(std::string_view name, Type type, Shape shape) {
  const auto refuse = [&](const std::string& fault) {
    throw std::invalid_argument(std::string(name) + fault);
  };
  if (next == all.size()) refuse(" is missing");
  const Buffer& buffer = all[next++];
  if (buffer.type != type) refuse(" has the wrong dtype");
  const auto fits = [](Index size, Index wanted) { return wanted == kAny || size == wanted; };
  if (!std::ranges::equal(buffer.shape, shape, fits)) {
    refuse(" must have the shape " + describe(shape) + ", not " + describe(buffer.shape));
  }
  return buffer;
}

bool Call::has_bfloat16() const {
  const auto is_bfloat16 = [](const Buffer& buffer) { return buffer.type == Type::kBFloat16; };
  return std::ranges::any_of(arguments_.all, is_bfloat16) ||
         std::ranges::any_of(results_.all, is_bfloat16);
}

}  // namespace revsum
