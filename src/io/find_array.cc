#include "src/io/find_array.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <numeric>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "src/core/status.h"

namespace ndwire {
namespace {

constexpr size_t kSuggestions = 3;
// Names that differ over a longer stretch are not compared.
constexpr size_t kLongestCompared = 128;

// How many bytes must be inserted, dropped or changed, or else more than
// `most`.
size_t Distance(std::string_view a, std::string_view b, size_t most) {
  const auto head = std::ranges::mismatch(a, b).in1 - a.begin();
  a.remove_prefix(head);
  b.remove_prefix(head);
  while (!a.empty() && !b.empty() && a.back() == b.back()) {
    a.remove_suffix(1);
    b.remove_suffix(1);
  }
  if (a.size() < b.size()) std::swap(a, b);
  if (a.size() - b.size() > most || a.size() > kLongestCompared)
    return most + 1;
  std::array<size_t, kLongestCompared + 1> costs;
  const std::span row = std::span(costs).first(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t changed = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({changed, row[j] + 1, row[j - 1] + 1});
    }
    if (std::ranges::min(row) > most) return most + 1;
  }
  return row.back();
}

// Whether `name` is the first or last parts of `path`, or the other way round:
// "w" is near "model/w" however long that is.
bool IsEndOf(std::string_view name, std::string_view path) {
  if (name.size() > path.size()) std::swap(name, path);
  if (name.empty() || name.size() == path.size()) return false;
  const auto separates = [&](size_t at) {
    return path[at] == '/' || path[at] == '.';
  };
  return (path.starts_with(name) && separates(name.size())) ||
         (path.ends_with(name) && separates(path.size() - name.size() - 1));
}

std::vector<std::string> NearNames(const Archive& archive, std::string name) {
  absl::AsciiStrToLower(&name);
  std::vector<std::pair<size_t, std::string>> near;
  size_t bound = std::max<size_t>(name.size() / 3, name.size() > 3 ? 2 : 1) + 1;
  for (size_t i = 0; i < archive.size() && bound > 0; ++i) {
    absl::StatusOr<std::string> other = archive.NameOf(i);
    if (!other.ok()) continue;
    const std::string lower = absl::AsciiStrToLower(*other);
    const size_t distance =
        IsEndOf(name, lower) ? 1 : Distance(name, lower, bound - 1);
    if (distance >= bound) continue;
    near.emplace(std::ranges::upper_bound(near, distance, {},
                                          &decltype(near)::value_type::first),
                 distance, *std::move(other));
    if (near.size() > kSuggestions) near.pop_back();
    if (near.size() == kSuggestions) bound = near.back().first;
  }
  std::vector<std::string> names;
  names.reserve(near.size());
  for (auto& [distance, other] : near) names.push_back(std::move(other));
  return names;
}

std::string NoArrayNamed(std::string_view name) {
  return "no array is named " + Quoted(name);
}

}  // namespace

absl::Status Missing(const Archive& archive, std::string_view name) {
  std::string message = NoArrayNamed(name);
  const std::vector<std::string> near = NearNames(archive, std::string(name));
  for (size_t i = 0; i < near.size(); ++i) {
    absl::StrAppend(&message, i == 0 ? "; did you mean " : " or ",
                    Quoted(near[i]), i + 1 == near.size() ? "?" : "");
  }
  return absl::NotFoundError(message);
}

absl::StatusOr<std::unique_ptr<StoredArray>> FindArray(const Archive& archive,
                                                       std::string_view name,
                                                       bool suggest) {
  NDWIRE_ASSIGN_OR_RETURN(const std::optional<size_t> index,
                          archive.Find(name));
  if (index) return archive.Array(*index);
  return suggest ? Missing(archive, name)
                 : absl::NotFoundError(NoArrayNamed(name));
}

}  // namespace ndwire
