#include "src/codec/prefix_code.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <memory>
#include <tuple>
#include <utility>

namespace ndwire {
namespace {

// Searches over states (placed, open): the likeliest `placed` symbols have
// their leaves, and the current level has `open` nodes left. Each step gives
// the next symbol a leaf, perhaps after splitting all open nodes into a new
// level.
class Search {
 public:
  // `tails[i]` is the probability of the symbols from rank i on.
  Search(const float* tails, int symbols, const CodeCharges& charges)
      : tails_(tails),
        symbols_(symbols),
        charges_(charges),
        costs_(std::make_unique_for_overwrite<float[]>(symbols * symbols)) {
    // The cost of what remains after a leaf, by the open nodes before it.
    std::array<float, kMaxNodes + 1> after_leaf{};
    int searched = 0;
    for (int placed = symbols - 1; placed >= 0; --placed) {
      const int widest = Widest(placed);
      float* const row = &costs_[placed * symbols];
      std::copy_n(after_leaf.begin(), widest + 1, row);
      row[0] = tails[placed] * charges.miss;
      TrySplits(std::make_integer_sequence<int, kMaxDigitBits>(), placed,
                widest, after_leaf.data(), row);
      std::copy_n(row, widest + 1, after_leaf.begin() + 1);
      if (searched > widest)
        std::fill_n(&after_leaf[widest + 2], searched - widest, kNever);
      if (const int left = symbols - placed; widest < left - 1)
        after_leaf[left] = kNever;
      searched = widest;
    }
  }

  // Follows the best steps from the root.
  void Trace(PrefixCode& code) const {
    for (int placed = 0, open = 1; open > 0 && placed < symbols_;
         ++placed, --open) {
      float best = placed == 0 ? kNever : Cost(placed + 1, open - 1);
      int split = 0;
      for (int bits = 1; bits <= kMaxDigitBits && open << bits <= kMaxNodes;
           ++bits) {
        const float cost = LevelCost(placed, open, bits) +
                           Cost(placed + 1, (open << bits) - 1);
        if (cost < best) std::tie(best, split) = std::pair(cost, bits);
      }
      if (split > 0) code.levels.push_back({split, 0});
      open <<= split;
      ++code.levels.back().leaves;
    }
  }

 private:
  static constexpr float kNever = 1e30F;

  // With many more nodes than this, the next symbol's leaf would be far smaller
  // than its share, so such states are not searched.
  int Widest(int placed) const {
    const float share = tails_[placed] - tails_[placed + 1];
    const int most = std::min(symbols_ - placed - 1, kMaxNodes - 2);
    const float bound = 1.5F * tails_[placed];
    return bound >= share * most
               ? most
               : std::min(most, static_cast<int>(bound / share) + 6);
  }

  // Of the steps that remain.
  float Cost(int placed, int open) const {
    if (open >= symbols_ - placed) return 0;
    return open > Widest(placed) ? kNever : costs_[placed * symbols_ + open];
  }

  float LevelCost(int placed, int open, int bits) const {
    const float each =
        charges_.visit + (open > 1 ? charges_.parents : 0) + bits;
    return tails_[placed] * each + charges_.level;
  }

  // The width is a constant so that the loop vectorizes.
  template <int kBits>
  void TrySplit(int placed, int widest, const float* __restrict after_leaf,
                float* __restrict row) const {
    if (widest == 0) return;
    row[1] =
        std::min(row[1], LevelCost(placed, 1, kBits) + after_leaf[1 << kBits]);
    // Only a few nodes are ever best split many ways.
    const int last =
        std::min({widest, kMaxNodes >> kBits, kBits > 2 ? 8 : kMaxNodes});
    const float level = LevelCost(placed, 2, kBits);
    for (int open = 2; open <= last; ++open) {
      const float cost = level + after_leaf[open << kBits];
      row[open] = cost < row[open] ? cost : row[open];
    }
  }
  template <int... kBelow>
  void TrySplits(std::integer_sequence<int, kBelow...> /*widths*/, int placed,
                 int widest, const float* after_leaf, float* row) const {
    (TrySplit<kBelow + 1>(placed, widest, after_leaf, row), ...);
  }

  const float* tails_;
  int symbols_;
  CodeCharges charges_;
  std::unique_ptr<float[]> costs_;
};

}  // namespace

PrefixCode BuildPrefixCode(const std::array<float, 256>& weights,
                           CodeCharges charges, float& bits) {
  // Positive floats order as their bits do. Ties go to the lower symbol.
  std::array<uint64_t, 256> order;
  int count = 0;
  float total = 0;
  for (size_t symbol = 0; symbol < weights.size(); ++symbol) {
    if (weights[symbol] <= 0) continue;
    order[count++] = uint64_t{std::bit_cast<uint32_t>(weights[symbol])} << 8 |
                     (255 - symbol);
    total += weights[symbol];
  }
  std::sort(order.begin(), order.begin() + count, std::greater());

  PrefixCode code;
  code.symbols.resize(count);
  std::array<float, 257> tails;
  tails[count] = 0;
  for (int rank = count - 1; rank >= 0; --rank) {
    code.symbols[rank] = 255 - order[rank] % 256;
    tails[rank] = tails[rank + 1] + weights[code.symbols[rank]] / total;
  }

  do {
    code.levels.clear();
    Search(tails.data(), count, charges).Trace(code);
    charges.level = 2 * charges.level + 1e-5F;
  } while (code.levels.size() > kMaxLevels);

  int placed = 0;
  bits = 0;
  for (const Level& level : code.levels) {
    bits += tails[placed] * level.bits;
    std::sort(code.symbols.begin() + placed,
              code.symbols.begin() + placed + level.leaves);
    placed += level.leaves;
  }
  bits += tails[placed] * charges.miss;
  code.symbols.resize(placed);
  return code;
}

}  // namespace ndwire
